package replay_test

import (
	"strings"
	"testing"

	"holdfast/replay"
)

func TestJobSaysWhenItsDeliveriesAreHeld(t *testing.T) {
	withoutConnection, _, _ := strings.Cut(twoWays, "[connections.a]")
	for name, text := range map[string]string{
		"the connection": withoutConnection,
		"the destination too": strings.Replace(withoutConnection,
			"[destinations.a]\nurl = \"URL/a\"\nsign = \"none\"\n", "", 1),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.bury(0, 3, "a")
			check(t, w.lanes.Pause("a"))
			id := w.submit(ask{Kind: replay.Retry, Filter: allDead, Rate: new(0.0)}).ID
			w.await(id, "it waits", func(j replay.Job) bool { return strings.Contains(j.Reason, "paused") })
			w.configure(withoutConnection)
			check(t, w.lanes.Resume("a"))
			w.configure(text)
			w.await(id, "it says why", func(j replay.Job) bool { return strings.Contains(j.Reason, "a that are held") })
			w.configure(twoWays)
			if j := w.finish(id); j.Delivered != 3 || j.Reason != "" {
				t.Errorf("the job is %+v", j)
			}
		})
	}
}
