package gateway_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/gatewaytest"
)

func TestSourcesShareTheRoomForRejectedRequests(t *testing.T) {
	slow(t)
	// A sixteenth of max_size holds 20 of them.
	const size, fit = 50_000, 20
	g := gatewaytest.Start(t, `storage.max_size = '16MiB'
		[sources]
		big = {provider = 'none'}
		idle = {provider = 'github', secret = 'secret'}
		first = {provider = 'github', secret = 'secret'}
		second = {provider = 'github', secret = 'secret'}`)
	reject := func(source string, n int) {
		for range n {
			r := g.Event(source, nil)
			r.Body = make([]byte, size)
			_, _ = rand.Read(r.Body)
			postRejected(t, g, r)
		}
		g.Clock.Advance(time.Hour)
	}
	kept := func(source string) int64 { return g.Store.SourceTotals(source).Rejected }
	told := func(kind, subject string) string {
		status, err := g.Ops.Status(t.Context())
		gatewaytest.Check(t, err)
		for _, trouble := range status.Troubles {
			if trouble.Type == kind && trouble.Subject == subject {
				return trouble.Text
			}
		}
		return ""
	}
	// A rejected request without a signature is swept, so its going shows that those before it were judged.
	squeeze := func() {
		unsigned := g.Event("idle", nil)
		unsigned.Headers.Delete("X-Hub-Signature-256")
		unsigned.Headers.Delete("X-Hub-Signature")
		postRejected(t, g, unsigned)
		g.Clock.Advance(time.Hour)
		g.Run(time.Second, "history to make way", func() bool {
			offer(t, g, "big")
			return kept("idle") == 0
		})
	}

	reject("first", fit-2)
	reject("second", 1)
	fillWith(t, g, "big")
	squeeze()
	if kept("first") != fit-2 || kept("second") != 1 || told("quarantine.dropped", "first") != "" {
		t.Fatalf("within the sixteenth, the sources keep %+v", g.Store.Totals().Sources)
	}

	reject("second", fit-1)
	squeeze()
	// Those past a source's part go only as far as room is needed, so the backlog keeps asking for it.
	for source, sent := range map[string]int64{"first": fit - 2, "second": fit} {
		g.Run(time.Second, source+" to give way, and tell of it", func() bool {
			offer(t, g, "big")
			text, lost := told("quarantine.dropped", source), sent-kept(source)
			return lost > 1 && strings.Contains(text, fmt.Sprint(lost, " rejected requests")) &&
				strings.Contains(text, "storage.max_size")
		})
	}
	if kept("first") < fit/2 || kept("second") < fit/2 {
		t.Errorf("each is sure of half, and they keep %+v", g.Store.Totals().Sources)
	}
}
