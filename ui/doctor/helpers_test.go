package doctor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport/kinds"

	"holdfast/internal/config"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/leaktest"
)

var must = gatewaytest.Check

func TestMain(m *testing.M) {
	// Destinations are dialled for real, so their names must resolve nowhere.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no DNS in tests")
	}}
	leaktest.Main(m)
}

// patient is an exam of a healthy machine, whose only network is what a test puts in names and leads.
type patient struct {
	exam
	t     *testing.T
	names map[string][]string // host to addresses
	leads map[string]string   // a made-up address to the loopback one that stands for it
}

func examine(t *testing.T, file string) *patient {
	t.Helper()
	cfg, err := config.LoadPartial(file, kinds.All)
	must(t, err)
	p := &patient{t: t, names: map[string][]string{}, leads: map[string]string{}}
	p.exam = exam{Options{Config: cfg}, world{
		lookUp: func(_ context.Context, _, host string) (addresses []netip.Addr, err error) {
			for _, address := range p.names[host] {
				addresses = append(addresses, netip.MustParseAddr(address))
			}
			if addresses == nil {
				err = &net.DNSError{Name: host, Err: "no such host"}
			}
			return addresses, err
		},
		connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			if p.leads[address] == "" {
				return nil, &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
			}
			return new(net.Dialer).DialContext(ctx, network, p.leads[address])
		},
		now:        func() time.Time { return gatewaytest.Epoch },
		clockError: func() (time.Duration, error) { return time.Millisecond, nil },
		fileSystem: func(string) (fileSystem, error) { return fileSystem{free: 50 << 30, total: 100 << 30}, nil },
	}}
	return p
}

func configured(t *testing.T, text string) *patient {
	t.Helper()
	file := filepath.Join(t.TempDir(), "holdfast.toml")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	return examine(t, file)
}

func (p *patient) serveAt(url string) {
	address := strings.TrimPrefix(url, "http://")
	p.IngestURL, p.leads[address] = url, address
}

func (p *patient) run() Report {
	p.t.Helper()
	report := runAll(p.t.Context(), p.checks(), 2*time.Minute)
	for _, f := range report.Findings {
		if (f.Fix == "") != (f.Result == finding.OK) || strings.Contains(f.Text+f.Fix, "%!") {
			p.t.Errorf("a malformed finding: %+v", f)
		}
	}
	return report
}

// expect looks for words in the subject, text and fix of a finding.
func expect(t *testing.T, report Report, check string, result finding.Result, words string) {
	t.Helper()
	var seen []finding.Finding
	for _, f := range report.Findings {
		if f.Check == check {
			if seen = append(seen, f); f.Result == result && strings.Contains(f.Subject+": "+f.Text+" "+f.Fix, words) {
				return
			}
		}
	}
	t.Errorf("no %s finding is %s with %q: %+v", check, result, words, seen)
}

func listen(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// refusing returns a port that nothing listens on and nothing else can take: that of a connection's near end.
func refusing(t *testing.T) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listen(t).Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}
