package cli

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"holdfast/internal/datadir"
	"holdfast/internal/gateway"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/leaktest"
	"holdfast/ui/api"
)

func TestMain(m *testing.M) {
	testscript.Main(leaktest.Checked{Tests: m}, map[string]func(){"holdfast": func() { os.Exit(Main(gateway.Run)) }})
}

// TestScripts runs testdata/*.txtar against the real serve command, with a destination at $APP.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			a := &app{status: 200}
			server := httptest.NewServer(a)
			env.Defer(server.Close)
			env.Values[appKey{}] = a
			env.Setenv("APP", server.URL)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Condition: func(string) (installed bool, _ error) {
			_, err := os.Lstat("/etc/holdfast/config.toml")
			return !os.IsNotExist(err), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"ready": ready, "until": until, "lines": lines, "capture": capture, "hangup": hangup, "private": private,
			"expand": expand, "unescape": unescape, "repeat": repeat, "answer": answer, "received": received,
			"selfsign": selfSign,
		},
	})
}

type appKey struct{}

type app struct {
	sync.Mutex
	status, delivered int
	body              string
}

func (a *app) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	a.Lock()
	defer a.Unlock()
	if a.status == 200 {
		a.delivered++
	}
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body)
}

func atoi(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func unquote(ts *testscript.TestScript, text string) string {
	plain, err := strconv.Unquote(`"` + text + `"`)
	ts.Check(err)
	return plain
}

// answer STATUS BODY sets what the destination says.
func answer(ts *testscript.TestScript, _ bool, args []string) {
	a := ts.Value(appKey{}).(*app)
	a.Lock()
	defer a.Unlock()
	a.status, a.body = atoi(ts, args[0]), unquote(ts, args[1])
}

// received N checks how many deliveries the destination has taken.
func received(ts *testscript.TestScript, _ bool, args []string) {
	a := ts.Value(appKey{}).(*app)
	a.Lock()
	defer a.Unlock()
	if a.delivered != atoi(ts, args[0]) {
		ts.Fatalf("the destination took %d", a.delivered)
	}
}

// serverWait allows for a server in another process, whose timers run on the real clock.
func serverWait() *await.Wait {
	return &await.Wait{Extra: 15 * time.Second, Every: 20 * time.Millisecond}
}

func eventually(ts *testscript.TestScript, holds func() bool) {
	for w := serverWait(); !holds(); {
		if !w.Pause() {
			ts.Fatalf("still waiting")
		}
	}
}

// ready FOLDER waits for the server of a data folder, and sets $INGEST to its ingest address.
func ready(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() bool {
		var client api.Client
		client.URL, _ = datadir.Read(ts.MkAbs(args[0]), datadir.AdminURL)
		client.Token, _ = datadir.Read(ts.MkAbs(args[0]), datadir.AdminToken)
		if client.URL == "" {
			return false
		}
		flow, err := client.Flow(context.Background())
		for _, source := range flow.Sources {
			if u, _ := url.Parse(source.URL); u.Host != "" {
				ts.Setenv("INGEST", u.Host)
			}
		}
		return err == nil
	})
}

// until PATTERN ARG... runs holdfast until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, func() bool {
		return ts.Exec("holdfast", args[1:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// lines FILE N waits for a background command to have written N lines.
func lines(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, func() bool {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		return strings.Count(string(text), "\n") >= atoi(ts, args[1])
	})
}

// repeat N ARG... runs holdfast N times.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	for range atoi(ts, args[0]) {
		ts.Check(ts.Exec("holdfast", args[1:]...))
	}
}

// capture NAME PATTERN sets a variable to the first match in the latest output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
	if match == "" {
		ts.Fatalf("no match")
	}
	ts.Setenv(args[0], match)
}

// hangup sends SIGHUP to the first background command.
func hangup(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.BackgroundCmds()[0].Process.Signal(syscall.SIGHUP))
}

// private FILE checks that only a file's owner can read it.
func private(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if info.Mode() != 0o600 {
		ts.Fatalf("its mode is %v", info.Mode())
	}
}

// expand FROM TO copies a file, and fills its variables in.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// unescape FILE TEXT writes a file from text with Go's escapes.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(unquote(ts, args[1])), 0o600))
}

// selfsign writes a new cert.pem and key.pem.
func selfSign(ts *testscript.TestScript, _ bool, _ []string) {
	public, key, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	ts.Check(err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("cert.pem"),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("key.pem"),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))
}
