package gateway_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

func TestJunkLeavesTheQuarantineFirst(t *testing.T) {
	slow(t)
	const hooks = "192.0.2.10"
	from := func(address string) func(int) string { return func(int) string { return address } }
	for name, flood := range map[string]struct {
		signed      bool
		sender      func(n int) string
		count, size int
		onlyAfter   bool // one that comes first cannot be told from the provider
		verified    bool // the provider has had an event verified
	}{
		"large and unsigned":       {sender: from(hooks), count: 5, size: 512 << 10},
		"small and unsigned":       {sender: from(hooks), count: 700, size: 4000},
		"large copies":             {signed: true, sender: from(hooks), count: 4, size: 500 << 10},
		"copies from elsewhere":    {signed: true, sender: from("198.51.100.7"), count: 700, size: 4000},
		"copies from next door":    {signed: true, sender: from("192.0.2.11"), count: 700, size: 4000},
		"copies from the provider": {signed: true, sender: from(hooks), count: 700, size: 4000, onlyAfter: true},
		"copies from everywhere": {signed: true, count: 700, size: 4000, onlyAfter: true,
			sender: func(n int) string { return fmt.Sprintf("%d.%d.0.1", 1+n%190, n%251) }},
		"copies from everywhere, of a known provider": {signed: true, count: 700, size: 4000, verified: true,
			sender: func(n int) string { return fmt.Sprintf("%d.%d.0.1", 1+n%190, n%251) }},
	} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			configuration := func(secret string) string {
				return "trusted_proxies = ['127.0.0.1']\nstorage.quarantine = '1MiB'\n" + providerPipeline(app, "github", secret)
			}
			g := gatewaytest.Start(t, configuration("mistyped"))
			hook := func(secret, sender string, size int) *webhook.Request {
				signer, err := provider.New(provider.Options{Provider: "github", Secrets: []string{secret}})
				check(t, err)
				r, err := signer.Sample("/in/src", fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", size)), "", g.Clock.Now())
				check(t, err)
				r.Headers = append(r.Headers, webhook.Header{Name: "X-Forwarded-For", Value: sender})
				return r
			}
			sendFlood := func() {
				for n := range flood.count {
					r := hook("guessed", flood.sender(n), flood.size)
					if !flood.signed {
						r.Headers = slices.DeleteFunc(r.Headers, func(h webhook.Header) bool { return strings.HasPrefix(h.Name, "X-Hub-Signature") })
					}
					postRejected(t, g, r)
				}
			}
			if flood.verified {
				g.AwaitState(g.Post(hook("mistyped", hooks, 10)), event.Delivered)
			}
			if !flood.onlyAfter {
				sendFlood()
			}
			for n := range 50 {
				postRejected(t, g, hook("right", hooks, 2000+n))
			}
			sendFlood()
			g.Restart() // which forgets the throttle, and must not forget who is who
			sendFlood()
			if held := g.Store.SourceTotals("src").QuarantineBytes; held > 1<<20 {
				t.Errorf("the quarantine holds %d bytes", held)
			}
			status, err := g.Ops.Status(t.Context())
			if check(t, err); !flood.signed && status.Troubled("quarantine.dropped", "src") {
				t.Error("dropping junk is a trouble")
			}
			g.Reconfigure(configuration("right"))
			if job := replayAndWait(t, g, wire.Submission{Filter: wire.Filter{State: "rejected"}, Rate: new(0.0)}); job.Delivered != 50 {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}

// In each case the flood comes first, fills the quarantine and uses up its own share of writes.
func TestForgeriesThatComeFirstDoNotKeepTheProviderOut(t *testing.T) {
	const hooks = "192.0.2.10"
	everywhere := func(n int) string { return fmt.Sprintf("%d.%d.0.1", 1+n%190, n%251) }
	fromProvider := func(int) string { return hooks }
	for name, c := range map[string]struct {
		settings   string
		verifiedAt string // the source that has had an event verified
		forger     func(n int) string
		forgedHook string
		between    int // requests stored since the verified event
	}{
		"from another hook at the provider":   {verifiedAt: "src", forger: fromProvider, forgedHook: "666"},
		"through a tunnel that is not listed": {verifiedAt: "src", forger: everywhere},
		"to a new source of a known provider": {
			settings: "trusted_proxies = ['127.0.0.1']\n", verifiedAt: "other", forger: everywhere,
		},
		"long after the last verified event": {
			settings: "trusted_proxies = ['127.0.0.1']\n", verifiedAt: "src", forger: everywhere, between: 4200,
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			configuration := func(secret string) string {
				return c.settings + "storage.quarantine = '256KiB'\n" + providerPipeline(app, "github", secret) +
					"\n[sources.other]\nprovider = 'github'\nsecret = 'old'\n"
			}
			g := gatewaytest.Start(t, configuration("old"))
			hook := func(source, secret, sender, hookID string) *webhook.Request {
				signer, err := provider.New(provider.Options{Provider: "github", Secrets: []string{secret}})
				check(t, err)
				body := fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("x", 2000))
				r, err := signer.Sample("/in/"+source, body, "", g.Clock.Now())
				check(t, err)
				r.Headers.Set("X-Forwarded-For", sender)
				r.Headers.Set("X-GitHub-Hook-ID", cmp.Or(hookID, "4711"))
				return r
			}
			g.Post(hook(c.verifiedAt, "old", hooks, ""))
			if c.between > 0 {
				flood(t, g, c.between)
			}
			for n := range 400 {
				postRejected(t, g, hook("src", "guessed", c.forger(n), c.forgedHook))
			}
			for range 50 {
				postRejected(t, g, hook("src", "new", hooks, ""))
			}
			g.Reconfigure(configuration("new"))
			everything := wire.Submission{Filter: wire.Filter{State: "rejected"}, Rate: new(0.0)}
			if job := replayAndWait(t, g, everything); job.Delivered != 50 {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}
