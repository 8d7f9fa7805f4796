package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// unpulled is a source whose events wait. It is known by which under any name.
func unpulled(name, which string) string {
	return fmt.Sprintf(`
sources.%[1]s = {provider = 'none', path = '/in/%[2]s'}
destinations.%[2]s = {pull = true, token = 'token-of-the-consumer-%[2]s'}
connections.%[2]s = {source = '%[1]s', destination = '%[2]s'}
`, name, which)
}

func TestBacklogIsBlamedOnItsOwnerAfterARename(t *testing.T) {
	slow(t)
	room := fmt.Sprintf("storage.max_size = %d\nsources.small = {provider = 'none'}\n", sharedRoom)
	for name, c := range map[string]struct{ after, says string }{
		"renamed":     {unpulled("new", "one"), "Source new has "},
		"name reused": {unpulled("new", "one") + unpulled("old", "two"), "Source new has "},
		"replaced":    {unpulled("new", "two"), "Source old, which has left the configuration, has "},
	} {
		t.Run(name, func(t *testing.T) {
			g := gatewaytest.Start(t, room+unpulled("old", "one"))
			taken := fillWith(t, g, "old")
			g.Reconfigure(room + c.after)
			g.Clock.Advance(time.Second)
			if name == "name reused" && offer(t, g, "old") != 200 {
				t.Error("the source that took the name is refused")
			}
			var status wire.Status
			g.Run(time.Second, "the refusal", func() bool {
				if taken += fillWith(t, g, "new"); taken > sharedRoom {
					t.Fatalf("under both names it took %d bytes", taken)
				}
				var err error
				status, err = g.Ops.Status(t.Context())
				check(t, err)
				return status.Troubled("source.refused", "new")
			})
			refusal := status.Troubles[slices.IndexFunc(status.Troubles, func(tr wire.Trouble) bool {
				return tr.Type == "source.refused" && tr.Subject == "new"
			})]
			_, rest, _ := strings.Cut(refusal.Text, c.says)
			var mib float64
			if _, err := fmt.Sscanf(rest, "%f MiB", &mib); err != nil || mib < 16 || status.Troubled("source.refused", "old") {
				t.Errorf("the troubles are %+v", status.Troubles)
			}
			if look := strings.Join(refusal.Look, " "); !strings.HasPrefix(look, "deliveries list ") || !strings.HasSuffix(look, " --connection one") {
				t.Errorf("it says to run %q", refusal.Look)
			}
		})
	}
}
