package config

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	c := mustLoad(t, dir, pipeline+`[connections.alerts]
source = "holdfast"
destination = "app"
events = "disk.*"
[destinations]
home = { pull = true, token = "t" }
stream = { url = "nats://localhost/a", tls = true }
topic = { url = "kafka://u:p@localhost:9092/t", retry = { strategy = "decorrelated" } }
`)
	github, app, connection := c.Sources["github"], c.Destinations["app"], c.Connections["github-app"]
	home, stream, topic := c.Destinations["home"], c.Destinations["stream"], c.Destinations["topic"]
	own := func(d *Destination, field string) reflect.Value {
		return reflect.ValueOf(d.Settings).FieldByName(field)
	}
	for what, holds := range map[string]bool{
		"listeners":  c.Listen == ":8080" && c.Admin.Listen == "127.0.0.1:8081" && !c.TLS.Enabled(),
		"data_dir":   c.DataDir == filepath.Join(dir, "holdfast-data"),
		"storage":    c.Storage == Storage{Retention: 720 * time.Hour, Quarantine: 16 << 20},
		"source":     github.Path == "/in/github" && github.MaxBody == 32<<20 && github.DedupeWindow == 168*time.Hour,
		"connection": slices.Equal(github.Connections, []*Connection{connection}),
		"alerts": c.Sources[AlertSource].Path == "" &&
			c.Sources[AlertSource].Connections[0].Rule.Matches("disk.low"),
		"destination": app.Concurrency == 16 && app.Breaker && app.Sign == SignProvider &&
			app.Retry.MaxAge == 72*time.Hour,
		"pull": home.Concurrency == 256 && home.Sign == SignNone &&
			slices.Equal(home.Settings.Secrets(), []string{"t"}),
		"nats":    stream.Concurrency == 256 && !own(stream, "ClientTLS").IsNil(),
		"kafka":   own(topic, "Protocol").Elem().Field(0).String() == "plain" && own(topic, "ClientTLS").IsNil(),
		"backoff": topic.Retry.Base == time.Second && topic.Retry.MaxDelay == time.Hour,
	} {
		if !holds {
			t.Errorf("wrong defaults for %s", what)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = `listen = ":9000"
public_url = "https://example.com/hooks"
trusted_proxies = ["10.0.0.1/32"]
[admin]
listen = "127.0.0.1:9001"
[storage]
max_size = "10GB"
retention = "36h"
[sources.shop]
provider = "stripe"
secret = ["whsec_a"]
response.body = """
a
b"""
[destinations.app]
url = "http://localhost/"
concurrency = 4
`
	dir := t.TempDir()
	want := mustLoad(t, dir, clean)
	for name, text := range map[string]string{
		"BOM":       "\ufeff" + clean,
		"CRLF":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16 LE": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"UTF-16 BE": must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"quotes":    strings.ReplaceAll(clean, `"`, "'"),
		"by hand": `listen = "9000"
public_url = "HTTPS://example.com/hooks/"
trusted_proxies = "::ffff:10.0.0.1"
admin.listen = 9001
storage = { max_size = "10 gb", retention = "1 day 12h" }
"sources".shop = { provider = "Stripe", secret = "whsec_a", response = { body = "a\nb" } }
destinations.app = { url = " http://localhost/ ", concurrency = "4" }`,
	} {
		t.Run(name, func(t *testing.T) { sameConfig(t, mustLoad(t, dir, text), want) })
	}
}

func TestSecrets(t *testing.T) {
	dir, credentials := t.TempDir(), t.TempDir()
	t.Setenv("SECRET", "from env ")
	t.Setenv("CREDENTIALS_DIRECTORY", credentials)
	files := []string{write(t, dir, "lf", "a\n\n"), write(t, dir, "windows", "\ufeffb\r\n"),
		write(t, credentials, "c", "c")}
	c := mustLoad(t, dir, `[sources.s]
provider = "github"
secret = ["env:SECRET", "file:lf", "file: windows", "file:$CREDENTIALS_DIRECTORY/c", "file:${CREDENTIALS_DIRECTORY}/c"]`)
	if got := c.Sources["s"].Secrets; !slices.Equal(got, []string{"from env ", "a\n", "b", "c", "c"}) {
		t.Errorf("secrets are %q", got)
	}
	if !slices.Equal(c.SecretFiles, files) {
		t.Errorf("secret files are %q", c.SecretFiles)
	}
	if c := mustLoad(t, dir, pipeline); !slices.Equal(c.SecretFiles, []string{c.File}) {
		t.Errorf("with a secret in the configuration, secret files are %q", c.SecretFiles)
	}
}

func TestEndpointsShowNoCredentials(t *testing.T) {
	t.Setenv("HOOK", "https://example.com/services/canary")
	for written, want := range map[string]string{
		"https://u:canary@example.com/hooks?key=canary":  "https://example.com/hooks",
		"https://example.com/api/webhooks/canary/github": "https://example.com/api/webhooks/…",
		"https://example.com/canary":                     "https://example.com/…",
		"nats://canary@example.com:4222/a":               "nats://example.com:4222/a",
		"env:HOOK":                                       "https://example.com",
	} {
		endpoint := mustLoad(t, t.TempDir(), "destinations.d.url = '"+written+"'").Destinations["d"].URL
		if got := fmt.Sprint(endpoint); got != want || !strings.Contains(endpoint.URL.String(), "canary") {
			t.Errorf("%s shows as %s and dials %s", written, got, endpoint.URL)
		}
	}
}

func TestPullSourceNeedsNoPublicURL(t *testing.T) {
	s := mustLoad(t, t.TempDir(), `[sources.s]
provider = "twilio"
secret = "a"
pull = { url = "http://[::1]:1/pull/home", token = "b" }`).Sources["s"]
	if s.Path != "" || s.Pull.Token != "b" {
		t.Errorf("path %q, token %q", s.Path, s.Pull.Token)
	}
}

func TestCommandsReadOnlyWhatTheyNeed(t *testing.T) {
	dir := certificateDir(t)
	path := write(t, dir, "holdfast.toml", `data_dir = "data"
public_url = "https://example.com/"
tls = { cert_file = "cert.pem", key_file = "out-of-reach" }
admin.tls = { cert_file = "cert.pem", key_file = "out-of-reach" }
sources.mine = { provider = "github", secret = "a" }
sources.pulled = { provider = "github", secret = "a", pull = { url = "env:UNSET_URL" } }
sources.other = { provider = "github", secret = "file:out-of-reach", typo = 1 }`)

	if c := must(LoadAdmin(path)); c.DataDir != filepath.Join(dir, "data") || !c.Admin.TLS.Enabled() {
		t.Errorf("LoadAdmin gave %+v", c)
	}
	if c := must(LoadSource(path, "mine")); c.PublicURL != "https://example.com" || !c.TLS.Enabled() ||
		c.Sources["mine"].Verifier == nil {
		t.Errorf("LoadSource gave %+v", c)
	}
	if c := must(LoadSource(path, "pulled")); c.Sources["pulled"].Pull == nil {
		t.Error("LoadSource hid that the source pulls")
	}
	for name, want := range map[string]string{"mien": `did you mean "mine"?`, "other": "holdfast.toml:7",
		AlertSource: "alerts"} {
		if _, err := LoadSource(path, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("LoadSource(%s) gave %v, want %q", name, err, want)
		}
	}
}

func TestCommandsTrustOnlyTheListenersCertificate(t *testing.T) {
	const text = `admin.tls = { cert_file = "cert.pem", key_file = "key.pem" }`
	own, stranger := mustLoad(t, certificateDir(t), text), mustLoad(t, certificateDir(t), text)
	client := must(LoadAdmin(own.File)).Admin.TLS.ClientTLS()
	for server, trusted := range map[*Config]bool{own: true, stranger: false} {
		listener := must(tls.Listen("tcp", "127.0.0.1:0",
			&tls.Config{Certificates: []tls.Certificate{*server.Admin.TLS.Certificate}}))
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Read(make([]byte, 1))
				conn.Close()
			}
		}()
		conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
		if err := conn.Handshake(); (err == nil) != trusted {
			t.Errorf("trusted is %t, and the handshake gave %v", trusted, err)
		}
		conn.Close()
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	flag, env, usual, missing := write(t, dir, "flag", ""), write(t, dir, "env", ""), write(t, dir, "usual", ""),
		filepath.Join(dir, "missing")
	for _, test := range []struct {
		flag, env, usual, want string
		fails                  bool
	}{
		{flag, env, usual, flag, false},
		{"", env, usual, env, false},
		{"", "", usual, usual, false},
		{"", "", missing, "", false},
		{missing, env, usual, "", true},
		{"", missing, usual, "", true},
	} {
		t.Setenv("HOLDFAST_CONFIG", test.env)
		path, found, err := find(test.flag, missing, test.usual)
		if path != test.want || found != (path != "") || (err != nil) != test.fails {
			t.Errorf("%+v gave %q, %t, %v", test, path, found, err)
		}
	}
}

func TestQuick(t *testing.T) {
	c := must(Quick(QuickOptions{Secret: "s", Forward: "http://localhost:3000", Listen: "9000"}, AllKinds))
	inbox := c.Sources["inbox"]
	if c.File != "" || c.Listen != ":9000" || c.DataDir != filepath.Join(must(os.Getwd()), "holdfast-data") ||
		inbox.Provider != "token" || inbox.Connections[0].Destination != "app" {
		t.Errorf("got %+v with %+v", c, inbox)
	}
	_, err := Quick(QuickOptions{Provider: "github", Forward: "localhost:3000"}, AllKinds)
	if err == nil || !strings.HasPrefix(err.Error(), "--forward: ") ||
		!strings.Contains(err.Error(), "\nHOLDFAST_SECRET: ") {
		t.Errorf("got %v", err)
	}
}

func TestStarter(t *testing.T) {
	t.Setenv("GITHUB_SECRET", "s")
	first := mustLoad(t, t.TempDir(), Starter(NewSecret()))
	uncomment := strings.NewReplacer("# [", "[", "# public", "public", "# provider", "provider", "# secret", "secret",
		"# url", "url", "# source", "source", "# destination", "destination")
	second := mustLoad(t, t.TempDir(), uncomment.Replace(Starter(NewSecret())))
	if a, b := first.Sources["inbox"].Secrets[0], second.Sources["inbox"].Secrets[0]; a == b || len(a) < 26 ||
		len(second.Connections) != 1 {
		t.Errorf("secrets %q and %q, connections %v", a, b, second.Connections)
	}
}

func TestNeedsRestart(t *testing.T) {
	const (
		files = `tls = { cert_file = "cert.pem", key_file = "key.pem" }`
		acme  = "tls.acme = true\ntls.acme_domains = 'a.example.com'\ntls.acme_ca_file = 'ca.pem'\n"
	)
	path := filepath.Join(certificateDir(t), "holdfast.toml")
	load := func(text string) *Config { return must(Parse([]byte(text), path, AllKinds)) }
	for _, test := range []struct{ was, now, want string }{
		{"", "log.level = 'debug'\nadmin.token = 't'\nstorage.retention = '1d'\n" + pipeline, ""},
		{"", "data_dir = 'b'\nlisten = 1\nadmin.listen = 2\nlog.format = 'json'",
			"data_dir listen admin.listen log.format"},
		{"", files, "tls"},
		{"admin." + files, "", "admin.tls"},
		{files, files, ""},
		{acme, acme, ""},
		{files, acme, "tls.acme"},
		{acme, acme + "tls.acme_email = 'a@example.com'", "tls.acme"},
	} {
		if got := strings.Join(load(test.was).NeedsRestart(load(test.now)), " "); got != test.want {
			t.Errorf("%+v gave %q", test, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(pipeline)
	f.Add(switchOn(readExample()))
	f.Add("\xff\xfea\x00=\x001\x00")
	f.Add("a = [{b = 1}]\n[[c.d]]\ne.f = { g = 2 }")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/dev") || strings.Contains(text, "..") {
			t.Skip("reading a device could block")
		}
		c, err := Parse([]byte(text), filepath.Join(dir, "holdfast.toml"), AllKinds)
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !strings.HasPrefix(line, dir) || line != printable(line) {
					t.Fatalf("the error has the line %q", line)
				}
			}
			return
		}
		for name, connection := range c.Connections {
			_, err := c.Destinations[connection.Destination].SignerFor(c.Sources[connection.Source])
			if connection.Rule == nil || err != nil || c.Sources[connection.Source].Verifier == nil {
				t.Fatalf("connection %s is incomplete", name)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{100, 1000} {
		var text strings.Builder
		for i := range n {
			text.WriteString(strings.NewReplacer("github]", fmt.Sprint("s", i, "]"), `source = "github`,
				fmt.Sprint(`source = "s`, i), "app", fmt.Sprint("d", i)).Replace(pipeline))
		}
		b.Run(fmt.Sprint(n, " pipelines"), func(b *testing.B) {
			for b.Loop() {
				must(Parse([]byte(text.String()), "holdfast.toml", AllKinds))
			}
		})
	}
}

func TestPublicURLMayResembleASourcesPath(t *testing.T) {
	for _, public := range []string{"https://hooks", "https://example.com/webhooks", "https://example.com/hooks/a"} {
		mustLoad(t, t.TempDir(), "public_url = '"+public+
			"'\nsources.a = { provider = 'none', path = '/hooks' }\nsources.b = { provider = 'none', path = '/' }")
	}
}
