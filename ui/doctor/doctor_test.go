package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"holdfast/internal/finding"
)

func TestChecksRunSideBySideUnderTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan []finding.Finding)
		defer close(stalled)
		slow := func(context.Context) []finding.Finding {
			time.Sleep(8 * time.Second)
			return one(finding.OK.Saying("done"))
		}
		start := time.Now()
		report := runAll(t.Context(), []check{
			{"stalled", "", func(context.Context) []finding.Finding { return <-stalled }}, {"first", "", slow},
			{"second", "", slow},
		}, 10*time.Second)
		expect(t, report, "stalled", finding.Fail, "did not finish within 10s")
		expect(t, report, "first", finding.OK, "done")
		expect(t, report, "second", finding.OK, "done")
		if took := time.Since(start); took != 10*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestDestinationsGetAConnectionAndNoEvent(t *testing.T) {
	app, broker := listen(t), listen(t)
	private := httptest.NewUnstartedServer(nil)
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	report := configured(t, fmt.Sprintf(`[destinations]
app.url = "http://user:hush@%[1]s/hooks?key=hush"
broker = { url = "nats://%[2]s/events", timeout = "100ms" }
down.url = "http://user:hush@%[3]s/?key=hush"
nameless.url = "https://nowhere.test/"
private.url = "%[4]s"
proxied = { url = "http://%[1]s", proxy = "http://%[3]s" }
[sources.edge]
provider = "none"
pull = { url = "http://%[3]s/pull/home", token = "hush-hush" }
`, app.Addr(), broker.Addr(), refusing(t), private.URL)).run()
	expect(t, report, "destination", finding.OK, "app: http://"+app.Addr().String()+"/hooks accepts")
	expect(t, report, "destination", finding.OK, "broker: nats://")
	expect(t, report, "destination", finding.Fail,
		"connection refused Start the server there, or correct the host and port in destinations.down.url")
	expect(t, report, "destination", finding.Fail, "nameless: looking up nowhere.test")
	expect(t, report, "destination", finding.Fail, "private: TLS handshake")
	expect(t, report, "destination", finding.Fail, "proxied: connecting to proxy")
	expect(t, report, "upstream", finding.Fail, "sources.edge.pull.url")
	if strings.Contains(fmt.Sprint(report), "hush") {
		t.Errorf("a secret is shown: %v", report)
	}
	conn, err := app.Accept()
	must(t, err)
	defer conn.Close()
	if sent, err := io.ReadAll(conn); len(sent) > 0 || err != nil {
		t.Errorf("the destination got %q, %v", sent, err)
	}
}

func TestShellWithoutTheSecretsChecksTheRest(t *testing.T) {
	p := configured(t, fmt.Sprintf(`public_url = "https://example.com"
[admin]
listen = ":8081"
token = "env:HOLDFAST_TEST_UNSET"
tls = { cert_file = "$HOLDFAST_TEST_UNSET/cert", key_file = "$HOLDFAST_TEST_UNSET/key" }
[sources]
github = { provider = "github", secret = "file:$HOLDFAST_TEST_UNSET/github" }
twilio = { provider = "twilio", secret = "0123456789abcdef" }
[destinations]
app = { url = "http://%[1]s", secret = "env:HOLDFAST_TEST_UNSET" }
chat.url = "env:HOLDFAST_TEST_UNSET"
proxied = { url = "http://%[1]s", proxy = "env:HOLDFAST_TEST_UNSET" }
[connections]
a = { source = "github", destination = "app" }
b = { source = "twilio", destination = "chat" }
`, listen(t).Addr()))
	if len(p.Config.Mistakes) > 0 {
		t.Errorf("taken for mistakes: %v", p.Config.Mistakes)
	}
	report := p.run()
	expect(t, report, "config", finding.Unknown, "sources.github.secret: out of this shell's reach")
	expect(t, report, "destination", finding.OK, "app:")
	expect(t, report, "destination", finding.Unknown, "destinations.chat.url")
	expect(t, report, "destination", finding.Unknown, "destinations.proxied.proxy")
	expect(t, report, "admin", finding.OK, "with TLS")
}

func TestMistakesFailAndTheRestIsChecked(t *testing.T) {
	report := configured(t, "data_dir = ''\nadmin.listen = 'a b'\npublic_url = 'nope'\n[destinations.app]\nurll "+
		"= 'x'\n[sources.x]\nprovider = 'github'\nsecret = 'file:gone'").run()
	expect(t, report, "config", finding.Fail, "Correct line 5 ")
	expect(t, report, "config", finding.Fail, "sources.x.secret: cannot read")
	for _, check := range []string{"fsync", "secrets", "admin", "public_url", "destination"} {
		expect(t, report, check, finding.Unknown, "not checked")
	}
	expect(t, report, "clock", finding.OK, "")
}

func TestAdminExposure(t *testing.T) {
	for address, want := range map[string]finding.Result{
		"8081": finding.OK, "[::1]:8081": finding.OK, "localhost:8081": finding.OK, "10.0.0.2:8081": finding.Warn,
		":8081": finding.Fail, "0.0.0.0:8081": finding.Fail, "203.0.113.7:8081": finding.Fail,
	} {
		p := configured(t, "admin.listen = '"+address+"'")
		p.names["localhost"] = []string{"127.0.0.1", "::1"}
		expect(t, p.run(), "admin", want, address)
	}
}

func TestMachineFaults(t *testing.T) {
	p := configured(t, "data_dir = 'not/yet'")
	p.clockError = func() (time.Duration, error) { return unsynchronised, nil }
	expect(t, p.run(), "clock", finding.Warn, "not synchronised")
	p.clockError = func() (time.Duration, error) { return 0, errors.ErrUnsupported }
	expect(t, p.run(), "clock", finding.Unknown, "cannot tell")

	on := func(disk fileSystem) Report {
		p.fileSystem = func(string) (fileSystem, error) { return disk, nil }
		return p.run()
	}
	expect(t, on(fileSystem{"tmpfs", 1 << 30, 1 << 30}), "filesystem", finding.Fail, "a reboot loses")
	expect(t, on(fileSystem{"overlay", 1 << 30, 1 << 30}), "filesystem", finding.Warn, "volume")
	expect(t, on(fileSystem{"", 520 << 20, 100 << 30}), "space", finding.Warn,
		"room for 8.0 MiB before the reserve of 512 MiB")
	expect(t, on(fileSystem{"", 500 << 20, 100 << 30}), "space", finding.Fail, "Free space on that disk")

	for step, want := range map[time.Duration]finding.Result{time.Millisecond: finding.OK, slowFsync: finding.Warn,
		3 * time.Second: finding.Fail} {
		var now time.Time
		p.now = func() time.Time { now = now.Add(step); return now }
		expect(t, p.run(), "fsync", want, "usually takes "+step.String())
	}
	if left, _ := os.ReadDir(filepath.Dir(p.Config.File)); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}

	p = configured(t, "data_dir = '.'\nstorage.max_size = '32MiB'")
	must(t, os.WriteFile(filepath.Join(p.Config.DataDir, "1.sst"), make([]byte, 33<<20), 0o600))
	expect(t, p.run(), "space", finding.Fail, "Raise storage.max_size")
}

func TestLinuxReportsTmpfsAndItsClock(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/shm and adjtimex")
	}
	if disk, err := statFileSystem("/dev/shm"); err != nil || disk.kind != "tmpfs" || disk.total < disk.free ||
		disk.total == 0 {
		t.Errorf("/dev/shm is %+v, %v", disk, err)
	}
	if drift, err := clockError(); err != nil || drift < 0 || drift > unsynchronised {
		t.Errorf("the clock's error is %s, %v", drift, err)
	}
}

func TestSecretsOpenToOthers(t *testing.T) {
	top, err := os.MkdirTemp("/tmp", "holdfast-doctor-") // every user can get this far
	must(t, err)
	defer os.RemoveAll(top)
	in := func(name string) string { return filepath.Join(top, name) }
	must(t, os.Mkdir(in("data"), 0o700))
	for name, text := range map[string]string{
		"holdfast.toml": "data_dir = 'data'\nsources.x = { provider = 'github', secret = 'file:it is secret' }",
		"it is secret":  "hush-hush", "data/admin.token": "hush-hush", "data/1.log": "payload",
	} {
		must(t, os.WriteFile(in(name), []byte(text), 0o600))
	}
	p := examine(t, in("holdfast.toml"))
	after := func(name string, mode os.FileMode) Report {
		must(t, os.Chmod(in(name), mode))
		return p.run()
	}
	expect(t, after("it is secret", 0o644), "secrets", finding.Warn, "only a folder above")
	expect(t, after(".", 0o755), "secrets", finding.Fail, "chmod o-rwx '"+in("it is secret")+"'")
	expect(t, after("it is secret", 0o640), "secrets", finding.OK, "closed")
	expect(t, after("holdfast.toml", 0o644), "secrets", finding.OK, "closed")
	expect(t, after("data/1.log", 0o644), "secrets", finding.OK, "closed")
	expect(t, after("data", 0o755), "secrets", finding.Fail, "chmod 700")
	expect(t, after("data/admin.token", 0o604), "secrets", finding.Fail, "admin.token: holds a secret")
	if os.Geteuid() == 0 {
		must(t, os.Chown(in("it is secret"), -1, 54321))
		expect(t, p.run(), "secrets", finding.Warn, "open to group 54321")
	}
}
