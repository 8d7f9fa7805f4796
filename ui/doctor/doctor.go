// Package doctor looks for what would fail without a line in any log.
// It contacts only addresses from the configuration, and sends no event.
package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/internal/wire"
)

// Report is all the findings, in a fixed order.
type Report struct {
	OK       bool              `json:"ok"` // nothing failed
	Findings []finding.Finding `json:"findings"`
}

// Options say what to examine.
type Options struct {
	Config *config.Partial // without a File, only its DataDir is known
	// IngestURL is where this machine reaches the ingest listener, or "" if the configuration does not say.
	IngestURL string
	Limit     time.Duration // for all the checks, which run side by side
	// Status asks the running server. It is nil if that cannot be done from here.
	Status func(context.Context) (wire.Status, error)
}

// world is what tests replace.
type world struct {
	lookUp     func(ctx context.Context, network, host string) ([]netip.Addr, error)
	connect    func(ctx context.Context, network, address string) (net.Conn, error)
	roots      *x509.CertPool // nil is the system's
	now        func() time.Time
	clockError func() (time.Duration, error)
	fileSystem func(dir string) (fileSystem, error)
}

type exam struct {
	Options
	world
}

type check struct {
	name, subject string
	run           func(context.Context) []finding.Finding
}

// Run makes every check.
func Run(ctx context.Context, o Options) Report {
	e := exam{o, world{
		lookUp: net.DefaultResolver.LookupNetIP, connect: new(net.Dialer).DialContext,
		now: time.Now, clockError: clockError, fileSystem: statFileSystem,
	}}
	return runAll(ctx, e.checks(), o.Limit)
}

func (e *exam) checks() []check {
	return slices.Concat([]check{
		{"config", "", e.configuration},
		{"server", "", e.server},
		{"troubles", "", e.troubles},
		{"public_url", "", e.public},
	}, e.outbound(), []check{
		{"clock", "", e.clock},
		{"filesystem", "", e.withDataDir(e.durability)},
		{"fsync", "", e.withDataDir(e.fsync)},
		{"space", "", e.withDataDir(e.space)},
		{"damage", "", e.damage},
		{"secrets", "", e.secrets},
		{"admin", "", e.admin},
	})
}

// runAll abandons a check that outlasts the limit, since a stalled disk heeds no context.
func runAll(ctx context.Context, checks []check, limit time.Duration) Report {
	abandon, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// Checks are told to stop a little sooner, so that they can say what they were waiting for.
	ctx, cancel = context.WithTimeout(ctx, limit-limit/10)
	defer cancel()
	results := make([]chan []finding.Finding, len(checks))
	for i, c := range checks {
		results[i] = make(chan []finding.Finding, 1)
		go func() { results[i] <- c.run(ctx) }()
	}
	report := Report{OK: true}
	for i, c := range checks {
		var findings []finding.Finding
		select {
		case findings = <-results[i]:
		case <-abandon.Done():
			if len(results[i]) > 0 {
				findings = <-results[i]
			} else {
				findings = one(finding.Fail.Saying("did not finish within %s", limit).
					Advise("Look for a stalled disk or mount in `dmesg`. " +
						"On a busy machine, allow more time with --timeout."))
			}
		}
		for _, f := range findings {
			f.Check = cmp.Or(f.Check, c.name)
			f.Subject = cmp.Or(f.Subject, c.subject)
			report.OK = report.OK && f.Result != finding.Fail
			report.Findings = append(report.Findings, f)
		}
	}
	return report
}

func one(f finding.Finding) []finding.Finding { return []finding.Finding{f} }
