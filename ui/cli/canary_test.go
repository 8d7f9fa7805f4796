package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"holdfast/internal/datadir"
	"holdfast/internal/testkit/gatewaytest"
)

// Each ${NAME} is a canary, save APP, which echoes what it is sent and speaks no broker's protocol.
const canaryConfig = `data_dir = "data"
listen = "127.0.0.1:0"
admin = { listen = "127.0.0.1:0", token = "${admin}" }
log.level = "debug"
[sources]
inline = { provider = "github", secret = "${inline}" }
env = { provider = "stripe", secret = "env:SOURCE_SECRET" }
file = { provider = "github", secret = ["file:secret", "${rotated}"] }
header = { provider = "token", secret = "${header_token}", header = "X-Door" }
query = { provider = "token", secret = "${query_token}", query = "door" }
basic = { provider = "basic", secret = "user:${basic}" }
meta = { provider = "meta", secret = "${meta}", verify_token = "${verify_token}" }
relayed = { provider = "github", secret = "${relayed}", pull = { url = "http://${APP}/pull/home", token = "${upstream_token}" } }
stream = { provider = "github", secret = "${streamed}", pull = { url = "nats://user:${stream_password}@${APP}/hooks" } }
[destinations]
ok = { url = "http://user:${url_password}@${APP}/ok?k=${url_query}", secret = "${destination}" }
refuses = { url = "env:DESTINATION_URL", headers = { Authorization = "Bearer ${authorization}", X-Tenant = "env:TENANT" }, secret = "${bare}" }
slack = { url = "http://${APP}/services/T0/${url_inline_directory}/${url_inline}?thread=${url_inline_query}", forward_headers = ["X-Original-Uri"] }
telegram = { url = "http://${APP}/bot123:${url_bot}/sendMessage" }
ntfy = { url = "http://${APP}/${url_topic}" }
unreachable = { url = "https://${APP}/${url_ping}" }
proxied = { url = "http://${APP}/x", proxy = "http://user:${proxy}@${APP}" }
home = { pull = true, token = "${pull_token}" }
nats = { url = "nats://user:${nats}@${APP}/hooks", timeout = "1s" }
kafka = { url = "kafka://user:${kafka}@${APP}/hooks", timeout = "1s" }
amqp = { url = "amqp://user:${amqp}@${APP}/?queue=hooks", timeout = "1s" }
[connections]
alerts = { source = "holdfast", destination = "ok" }
`

// canaries is a running gateway whose every secret is watched for.
type canaries struct {
	*testing.T
	dir, app      string
	env           []string
	values        map[string]string
	ingest, admin string
	browser       http.Client
}

func (c *canaries) fill(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "APP" {
			return c.app
		}
		// They share no prefix, which compression would hide.
		c.values[name] = fmt.Sprintf("%.12x", sha256.Sum256([]byte(name)))
		return c.values[name]
	})
}

func (c *canaries) inspect(where string, text []byte) string {
	c.Helper()
	for name, value := range c.values {
		for _, form := range []string{value, base64.StdEncoding.EncodeToString([]byte("user:" + value))} {
			if at := bytes.Index(text, []byte(form)); at >= 0 {
				c.Errorf("%s shows the canary %s: %q", where, name, text[max(0, at-60):at+len(form)])
			}
		}
	}
	return string(text)
}

func (c *canaries) write(name, text string) {
	gatewaytest.Check(c, os.WriteFile(filepath.Join(c.dir, name), []byte(c.fill(text)), 0o600))
}

func (c *canaries) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.Context(), "holdfast", append(args, "-c", "holdfast.toml")...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

func (c *canaries) run(succeeds bool, line string) string {
	c.Helper()
	out, err := c.command(strings.Fields(line)...).CombinedOutput()
	if succeeds != (err == nil) {
		c.Errorf("holdfast %s: %v\n%s", line, err, out)
	}
	return c.inspect("holdfast "+line, out)
}

// ask returns the answer, which must have the given status unless that is 0.
func (c *canaries) ask(status int, method, target string, headers ...string) string {
	c.Helper()
	r, err := http.NewRequest(method, c.fill(target), strings.NewReader(map[string]string{"POST": "{}"}[method]))
	gatewaytest.Check(c, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(c.fill(header), ": ")
		r.Header.Set(name, value)
	}
	answer, err := c.browser.Do(r)
	gatewaytest.Check(c, err)
	defer answer.Body.Close()
	text, err := httputil.DumpResponse(answer, true)
	gatewaytest.Check(c, err)
	if status != 0 && answer.StatusCode != status {
		c.Errorf("%s %s is answered %.500s", method, target, text)
	}
	return c.inspect(method+" "+target, text)
}

func (c *canaries) api(path string) string {
	c.Helper()
	return c.ask(200, "GET", c.admin+"/api/v1/"+path, "Authorization: Bearer ${admin}")
}

func (c *canaries) await(what string, done func() bool) {
	c.Helper()
	for w := serverWait(); !done(); {
		if !w.Pause() {
			log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
			c.Fatalf("still waiting for %s\n%.4000s", what, log)
		}
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	text, _ := httputil.DumpRequest(r, true)
	w.Header().Set("Location", r.RequestURI)
	w.Header().Set("X-Topic", r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:])
	w.Header().Set("X-Seen", r.Header.Get("Authorization"))
	if r.URL.Path != "/ok" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = io.Copy(w, bytes.NewReader(text))
}

func TestCanarySecretsAppearNowhere(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(echo))
	defer app.Close()
	c := &canaries{T: t, dir: t.TempDir(), app: app.Listener.Addr().String(), values: map[string]string{}}
	c.browser.Jar, _ = cookiejar.New(nil)
	c.env = append(os.Environ(), strings.Fields(c.fill(
		"GORACE=atexit_sleep_ms=0 SOURCE_SECRET=whsec_${env} TENANT=${header_value} "+
			"DESTINATION_URL=http://${APP}/services/${url_directory}/${url_path}"))...)
	text := canaryConfig
	for _, pair := range strings.Fields("inline:ok inline:refuses inline:proxied inline:home inline:nats " +
		"inline:kafka inline:amqp env:ok file:ok header:refuses query:refuses basic:home " +
		"query:slack inline:telegram inline:ntfy inline:unreachable") {
		source, destination, _ := strings.Cut(pair, ":")
		text += fmt.Sprintf("%s-%s = { source = %[1]q, destination = %[2]q }\n", source, destination)
	}
	c.write("holdfast.toml", text)
	c.write("secret", "${file}\n")

	log, err := os.Create(filepath.Join(c.dir, "log"))
	gatewaytest.Check(t, err)
	defer log.Close()
	if c.run(true, "check"); t.Failed() {
		return
	}
	server := c.command("serve")
	server.Stdout, server.Stderr = log, log
	gatewaytest.Check(t, server.Start())
	c.await("the start", func() bool {
		c.admin, _ = datadir.Read(filepath.Join(c.dir, "data"), datadir.AdminURL)
		return c.admin != ""
	})
	c.ingest = regexp.MustCompile(`(http://[^/"]+)/in/inline`).FindStringSubmatch(c.api("flow"))[1]

	c.sendTraffic()
	c.breakReloads(text)
	c.lookEverywhere()
	// What was masked only for being in the configuration would show once it has been rotated.
	c.write("holdfast.toml", strings.NewReplacer("${url_", "${new_url_", "${authorization}",
		"${new_authorization}", "${bare}", "${new_bare}").Replace(text))
	c.run(true, "reload")
	c.lookAtEvents()

	gatewaytest.Check(t, server.Process.Signal(syscall.SIGTERM))
	gatewaytest.Check(t, server.Wait())
	gatewaytest.Check(t, filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Dir(path) == c.dir && entry.Name() != "log" {
			return err
		}
		stored, err := os.ReadFile(path)
		c.inspect(path, stored)
		return err
	}))
}

func (c *canaries) sendTraffic() {
	for _, source := range []string{"inline", "env", "file", "header", "query", "basic", "meta"} {
		c.run(true, "send "+source)
	}
	basic := func(password string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(c.fill("user:"+password)))
	}
	const handshake = "/in/meta?hub.mode=subscribe&hub.challenge=1&hub.verify_token="
	// What proxies say of the request that they pass on.
	proxied := func(status int, method, target string, more ...string) {
		target = c.fill(target)
		c.ask(status, method, c.ingest+target,
			append(more, "X-Original-Uri: "+target, "Referer: https://hooks.example.com"+target,
				"X-Envoy-Original-Path: "+target, "X-Next: /login?to="+url.QueryEscape(target))...)
	}
	proxied(200, "GET", handshake+"${verify_token}")
	proxied(200, "POST", "/in/query?a=1&door=${query_token}")
	proxied(401, "POST", "/in/query?door=${wrong_query}")
	proxied(405, "TRACE", "/in/query?door=${query_token}")
	proxied(200, "POST", "/in/basic", basic("${basic}"), "X-Original-"+basic("${basic}"))
	proxied(401, "POST", "/in/basic", basic("${wrong_basic}"), "X-Original-"+basic("${wrong_basic}"))
	c.ask(0, "GET", c.ingest+handshake+"${wrong_verify_token}")
	c.ask(200, "POST", c.ingest+"/in/basic", basic("${basic}"))
	c.ask(401, "POST", c.ingest+"/in/basic", basic("${wrong_basic}"))
	c.ask(401, "POST", c.ingest+"/in/header", "X-Door: ${wrong_header}")
	c.ask(401, "POST", c.ingest+"/in/query?door=${wrong_query}")
	c.ask(401, "POST", c.ingest+"/in/inline", "X-Hub-Signature-256: sha256=00")
	c.ask(405, "TRACE", c.ingest+"/in/query?door=${query_token}")
	c.ask(431, "POST", c.ingest+"/in/query?door=${query_token}", "X-Long: "+strings.Repeat("a", 70<<10))
	c.ask(404, "POST", c.ingest+"/in/mistyped?door=${query_token}", "X-Door: ${header_token}")
	c.ask(401, "POST", c.ingest+"/pull/home", "Authorization: Bearer ${wrong_pull}")
	c.ask(200, "POST", c.ingest+"/pull/home?wait=5", "Authorization: Bearer ${pull_token}")
	c.ask(401, "GET", c.admin+"/api/v1/status", "Authorization: Bearer ${wrong_admin}")
	for _, destination := range []string{"ok", "refuses", "slack", "telegram",
		"ntfy", "unreachable", "proxied", "nats", "kafka", "amqp"} {
		c.await("an attempt at "+destination, func() bool {
			return regexp.MustCompile(`"attempt_count": ?[1-9]`).MatchString(c.api("deliveries?destination=" +
				destination))
		})
	}
	c.await("an alert", func() bool { return strings.Contains(c.api("requests?source=holdfast"), "req_") })
}

func (c *canaries) breakReloads(good string) {
	for _, mistake := range [][2]string{
		{`"${inline}"`, `${inline}`}, {`"${inline}"`, `"${inline}`}, {`"${inline}"`, `"\q${inline}"`},
		{`"${inline}"`, `{ a = "${inline}" }`},
		{`secret = "${inline}"`, `secert = "${inline}"`}, {`user:${basic}`, `${basic}`},
		{`${url_password}@`, `${url_password}%@`},
		{`${url_password}@`, `${url_password}/@`}, {`http://user:${proxy}`, `ftp://user:${proxy}`},
		{`Bearer ${authorization}`, `Bearer\n${authorization}`},
		{`{ Authorization = "Bearer ${authorization}", X-Tenant = "env:TENANT" }`,
			`["Authorization: Bearer ${authorization}"]`},
		{`Authorization = "Bearer ${authorization}"`, `"Authorization: Bearer ${authorization}" = "x"`},
	} {
		c.write("holdfast.toml", strings.Replace(good, mistake[0], mistake[1], 1))
		c.run(false, "check")
		c.run(false, "reload")
		c.ask(0, "POST", c.admin+"/api/v1/reload", "Authorization: Bearer ${admin}")
		c.api("status")
	}
	c.write("holdfast.toml", good)
}

func (c *canaries) lookEverywhere() {
	c.ask(200, "GET", c.admin+"/metrics")
	c.ask(0, "GET", c.admin+"/healthz")
	for _, line := range []string{"status", "status --json", "requests list", "deliveries list", "deliveries causes",
		"retry --state dead --yes --detach", "jobs list", "actions", "requests " +
			"export", "requests export --credentials"} {
		c.run(true, line)
	}
	c.run(false, "doctor --timeout 3s")
	for _, path := range []string{"status", "flow", "requests", "deliveries",
		"dead-letters", "export", "jobs", "actions"} {
		c.api(path)
	}
	link, err := url.Parse(regexp.MustCompile(`http\S+`).FindString(c.run(true, "console")))
	gatewaytest.Check(c, err)
	for _, page := range []string{link.RequestURI(), "/", "/requests", "/deliveries",
		"/dead", "/jobs", "/activity", "/flow", "/try"} {
		c.ask(200, "GET", c.admin+page)
	}
	c.lookAtEvents()
}

func (c *canaries) lookAtEvents() {
	seen, echoed := map[string]bool{}, false
	for _, id := range regexp.MustCompile(`(req|dlv)_[\w.-]+`).FindAllString(c.api("requests?limit=200"), -1) {
		if seen[id] {
			continue
		}
		seen[id] = true
		kind := map[string]string{"req": "requests", "dlv": "deliveries"}[id[:3]]
		echoed = strings.Contains(c.api(kind+"/"+id), "Holdfast-Attempt: 1") || echoed
		c.api("trace?id=" + id)
		c.ask(200, "GET", c.admin+"/find?q="+id)
		c.run(true, kind+" show "+id)
	}
	if !echoed {
		c.Error("no echo was kept, so none was looked at")
	}
}
