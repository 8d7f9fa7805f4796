package doctor

import (
	"bytes"
	"context"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/finding"

	"holdfast/internal/datadir"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/wal"
)

// publicSettings names a host that httptest's certificate covers.
const publicSettings = "public_url = 'https://example.com/hooks'\n[sources.inbox]\nprovider = 'none'\n"

// behindProxy examines g, with proxy at the public address.
func behindProxy(t *testing.T, g *gatewaytest.Gateway, proxy http.HandlerFunc) (*patient, *x509.Certificate) {
	front := httptest.NewTLSServer(proxy)
	t.Cleanup(front.Close)
	p := examine(t, g.File)
	p.serveAt(g.IngestURL())
	p.names["example.com"], p.leads["203.0.113.7:443"] = []string{"203.0.113.7"}, front.Listener.Addr().String()
	p.roots = x509.NewCertPool()
	p.roots.AddCert(front.Certificate())
	return p, front.Certificate()
}

func passTo(g *gatewaytest.Gateway, change func([]byte) []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		path, prefixed := strings.CutPrefix(r.URL.Path, "/hooks")
		answer, err := http.Post(g.IngestURL()+path, "application/json", bytes.NewReader(change(body)))
		if err != nil {
			w.WriteHeader(502)
			return
		}
		defer answer.Body.Close()
		if !prefixed || r.Host != "example.com" {
			answer.StatusCode = 404
		}
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, answer.Body)
	}
}

func TestSoundGatewayPassesEveryCheck(t *testing.T) {
	g := gatewaytest.Start(t, publicSettings)
	p, _ := behindProxy(t, g, passTo(g, bytes.Clone))
	report := p.run()
	var checks []string
	for _, f := range report.Findings {
		if checks = append(checks, f.Check); f.Result != finding.OK {
			t.Errorf("%+v", f)
		}
	}
	if got := strings.Join(checks, " "); !report.OK ||
		got != "config server public_url certificate probe clock filesystem fsync space secrets admin" {
		t.Errorf("ok is %v after %s", report.OK, got)
	}
	if totals := g.Store.Totals(); len(totals.Sources)+len(totals.Destinations) > 0 {
		t.Errorf("the probe left %+v", totals)
	}
}

func TestProbeTellsFaultsApart(t *testing.T) {
	g, other := gatewaytest.Start(t, publicSettings), gatewaytest.Start(t, publicSettings)
	say := func(status int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "https://login.example.com/in?token=hush")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, text)
		}
	}
	var turn atomic.Int32
	for name, c := range map[string]struct {
		proxy  http.HandlerFunc
		result finding.Result
		words  string
	}{
		"trimmed": {passTo(g, bytes.TrimSpace), finding.Fail, "its body changed"},
		"decoded as UTF-8": {passTo(g, func(b []byte) []byte { return bytes.ToValidUTF8(b, []byte("?")) }),
			finding.Fail, "its body changed"},
		"another instance": {passTo(other, bytes.Clone), finding.Fail, "another Holdfast answers"},
		"redirect":         {say(308, ""), finding.Fail, "redirected (308) to https://login.example.com/in, and"},
		"bad gateway":      {say(502, "Bad Gateway"), finding.Fail, "a proxy answers 502"},
		"login":            {say(403, ""), finding.Fail, "Turn off logins"},
		"own health check": {say(200, "ok"), finding.Fail, "something other than"},
		"huge page":        {say(404, strings.Repeat("x", 2*maxAnswer)), finding.Fail, "with 404"},
		"hangs up": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, finding.Fail,
			"did not answer"},
		"load balancer": {func(w http.ResponseWriter, r *http.Request) {
			passTo([]*gatewaytest.Gateway{g, other}[turn.Add(1)%2], bytes.Clone)(w, r)
		}, finding.Warn, "only 3 of 6"},
		"firewall": {func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > int64(len(plainBody())) {
				say(403, "")(w, r)
			} else {
				passTo(g, bytes.Clone)(w, r)
			}
		}, finding.Warn, "403 to an unusual body"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := behindProxy(t, g, c.proxy)
			report := p.run()
			expect(t, report, "probe", c.result, c.words)
			if report.OK != (c.result != finding.Fail) {
				t.Errorf("ok is %v", report.OK)
			}
		})
	}
}

func TestServerFaults(t *testing.T) {
	g := gatewaytest.Start(t, publicSettings)
	p, _ := behindProxy(t, g, passTo(g, bytes.Clone))
	p.serveAt("http://" + refusing(t))
	report := p.run()
	expect(t, report, "server", finding.Fail, "no server is running")
	expect(t, report, "probe", finding.Fail, "another Holdfast answers, while this one is not running")

	p, _ = behindProxy(t, g, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) })
	p.serveAt("http://" + refusing(t))
	expect(t, p.run(), "probe", finding.Unknown, "no server is running")

	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer stranger.Close()
	p.serveAt(stranger.URL)
	expect(t, p.run(), "server", finding.Fail, "is not Holdfast")

	elsewhere := configured(t, "data_dir = 'data'")
	elsewhere.serveAt(g.IngestURL())
	expect(t, elsewhere.run(), "server", finding.Fail, "does not keep its data in")
	gatewaytest.Check(t, datadir.Write(elsewhere.Config.DataDir, datadir.AdminURL, g.AdminURL())) // as after its token was deleted
	expect(t, elsewhere.run(), "server", finding.OK, "running at")

	p.serveAt(g.IngestURL())
	g.Await("a refusal", func() bool {
		g.Store.StopIntake(wal.ErrNoSpace)
		return p.server(t.Context())[0].Result == finding.Fail
	})
}

func TestEveryPublicAddressIsTried(t *testing.T) {
	g := gatewaytest.Start(t, publicSettings)
	p, _ := behindProxy(t, g, passTo(g, bytes.Clone))
	p.names["example.com"] = []string{"203.0.113.7", "203.0.113.8", "203.0.113.9", "2001:db8::1"}
	p.leads["203.0.113.8:443"] = refusing(t)
	p.leads["203.0.113.9:443"] = strings.TrimPrefix(g.IngestURL(), "http://")
	report := p.run()
	expect(t, report, "probe", finding.OK, "203.0.113.7: came back")
	expect(t, report, "probe", finding.Fail, "203.0.113.8:443: connection refused")
	expect(t, report, "probe", finding.Fail, "no TLS at 203.0.113.9")
	expect(t, report, "probe", finding.Unknown, "2001:db8::1: this machine has no IPv6")
}

func TestSilentPublicAddressTimesOut(t *testing.T) {
	p := configured(t, "public_url = 'http://example.com'")
	p.names["example.com"], p.leads["203.0.113.7:80"] = []string{"203.0.113.7"}, listen(t).Addr().String()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	report := Report{Findings: p.public(ctx)}
	expect(t, report, "probe", finding.Fail, "timed out")
	expect(t, report, "certificate", finding.Warn, "unencrypted")
}

func TestPublicURLMustBePublic(t *testing.T) {
	p := configured(t, publicSettings)
	expect(t, p.run(), "public_url", finding.Fail, "does not resolve: no such host")
	for _, address := range []string{"127.0.0.1", "::1", "10.1.2.3", "192.168.1.5", "100.101.1.1", "fd00::1", "fe80::1",
		"0.0.0.0", "::ffff:172.16.0.1"} {
		p.names["example.com"] = []string{"203.0.113.7", address}
		expect(t, p.run(), "public_url", finding.Fail, "leads to "+strings.TrimPrefix(address, "::ffff:")+", which")
	}
	expect(t, configured(t, "public_url = 'http://[::1]:8080'").run(), "public_url", finding.Fail,
		"no provider can reach")
	expect(t, configured(t, "sources.inbox.provider = 'none'").run(), "public_url", finding.Unknown, "not set")
}

func TestCertificateFaults(t *testing.T) {
	g := gatewaytest.Start(t, publicSettings)
	p, certificate := behindProxy(t, g, passTo(g, bytes.Clone))
	at := func(now time.Time) Report {
		p.now = func() time.Time { return now }
		return p.run()
	}
	expect(t, at(certificate.NotAfter.Add(-72*time.Hour)), "certificate", finding.Warn, "expires soon")
	expect(t, at(certificate.NotAfter.Add(time.Second)), "certificate", finding.Fail, "expired at")
	expect(t, at(certificate.NotBefore.Add(-time.Second)), "certificate", finding.Fail, "clock")
	p.roots = x509.NewCertPool()
	expect(t, at(gatewaytest.Epoch), "certificate", finding.Fail, "not trusted")
	p.Config.PublicURL, p.names["other.test"] = "https://other.test", p.names["example.com"]
	expect(t, p.run(), "certificate", finding.Fail, "for another name")
}
