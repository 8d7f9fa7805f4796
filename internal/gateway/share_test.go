package gateway_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

const sharedRoom = 32 << 20

// offer posts 48 KiB that do not compress.
func offer(t *testing.T, g *gatewaytest.Gateway, source string) (status int) {
	t.Helper()
	body := make([]byte, 48<<10)
	_, _ = rand.Read(body)
	status, _, err := gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(g.Event(source, body)))
	check(t, err)
	return status
}

// fillWith returns how many bytes a source was let store.
func fillWith(t *testing.T, g *gatewaytest.Gateway, source string) (taken int) {
	t.Helper()
	for ; offer(t, g, source) == http.StatusOK; taken += 48 << 10 {
		if taken > 2*sharedRoom {
			t.Fatalf("%s is never refused", source)
		}
	}
	return taken
}

func healthOf(t *testing.T, url string) int {
	t.Helper()
	answer, err := http.Get(url)
	check(t, err)
	check(t, answer.Body.Close())
	return answer.StatusCode
}

func TestOneBacklogLeavesRoomForOtherSources(t *testing.T) {
	slow(t)
	for name, c := range map[string]struct{ connection, state, says string }{
		"nobody pulls": {"destination = 'queue'", wire.Pending, "waiting to be pulled from queue"},
		"dead letters": {"destination = 'app', filter = '.body.n'", wire.Dead, "dead letters for app"},
		"unrouted":     {"", wire.Unrouted, "unrouted"},
	} {
		t.Run(name, func(t *testing.T) {
			app := gatewaytest.NewApp(t)
			text := fmt.Sprintf(`storage.max_size = %d
				sources = {big = {provider = 'none'}, second = {provider = 'none'}, small = {provider = 'none'}}
				destinations = {app = {url = '%s'}, queue = {pull = true, token = 'token-of-the-consumer'}}
				connections.small = {source = 'small', destination = 'app'}
			`, sharedRoom, app.URL)
			if c.connection != "" {
				text += "connections.big = {source = 'big', " + c.connection + "}\n"
			}
			g := gatewaytest.Start(t, text)
			taken := fillWith(t, g, "big")
			if t.Logf("it took %d%% of max_size", 100*taken/sharedRoom); taken < sharedRoom*6/10 {
				t.Errorf("the first source was refused after %d bytes", taken)
			}
			refused := func(source string) bool { return g.Store.Takes(source) != nil }
			g.Run(time.Second, "the store to settle", func() bool {
				return offer(t, g, "big") != http.StatusOK && !refused("small") && (c.state != wire.Dead || g.Count(event.Pending) == 0)
			})
			if second := fillWith(t, g, "second"); second > taken/4 {
				t.Errorf("the second source took %d bytes", second)
			}
			for restarts := range 2 {
				g.Run(time.Second, "room for the small source", func() bool { return !refused("small") && refused("big") })
				for range 20 {
					g.Send("small", "")
				}
				g.Await("their delivery", func() bool { return len(app.Received()) >= 20*(restarts+1) })
				status, err := g.Ops.Status(t.Context())
				check(t, err)
				if !slices.ContainsFunc(status.Troubles, func(tr wire.Trouble) bool {
					return tr.Type == "source.refused" && tr.Subject == "big" && strings.Contains(tr.Text, c.says)
				}) || !status.Healthy || status.Troubled("source.refused", "small") {
					t.Errorf("after %d restarts the troubles are %+v", restarts, status.Troubles)
				}
				g.Restart()
			}
			g.Run(time.Second, "the refusal", func() bool { return !refused("small") && refused("big") })
			for _, listener := range []string{g.IngestURL(), g.AdminURL()} {
				for query, want := range map[string]int{"": 200, "?source=small": 200, "?source=big": 503} {
					if got := healthOf(t, listener+"/healthz"+query); got != want {
						t.Errorf("/healthz%s answers %d", query, got)
					}
				}
			}
			var metrics bytes.Buffer
			if g.Monitor.WriteMetrics(&metrics); !strings.Contains(metrics.String(), `holdfast_source_refused{source="big"} 1`) {
				t.Error("the metrics do not tell")
			}

			_, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Discard, Filter: wire.Filter{State: c.state, Source: "big"}})
			check(t, err)
			g.Run(time.Second, "the source to be taken again", func() bool { return !refused("big") && g.Store.Backlogs()["big"].Bytes == 0 })
		})
	}
}

func TestBacklogCostsNoOtherSourceItsQuarantine(t *testing.T) {
	slow(t)
	g := gatewaytest.Start(t, fmt.Sprintf("storage.max_size = %d\n[sources.big]\nprovider = 'none'\n", sharedRoom)+
		providerPipeline(gatewaytest.NewApp(t), "github", "secret"))
	delivered := g.AwaitState(g.Send("src", ""), event.Delivered).ID.Request
	unverified := g.Event("src", nil)
	unverified.Body = append(unverified.Body, ' ')
	rejected := postRejected(t, g, unverified)
	stored := func(id event.ID) bool { _, err := g.Store.Request(id); return err == nil }
	g.Clock.Advance(time.Hour)
	fillWith(t, g, "big")
	g.Run(time.Second, "history to make way", func() bool { return !stored(delivered) })
	if !stored(rejected) {
		t.Fatal("the rejected request went with the history")
	}
	g.Run(24*time.Hour, "its retention to end", func() bool { return !stored(rejected) })
}

func TestRefusedPullSourceLeavesItsEventsUpstream(t *testing.T) {
	slow(t)
	edge := startEdge(t, node("provider = 'none'", pullHome, ""))
	g := gatewaytest.Start(t, fmt.Sprintf("storage.max_size = %d\n[sources.other]\nprovider = 'none'\n", sharedRoom)+
		node("provider = 'none'\n"+edge.pullKey(), pullHome, ""))
	const sent = 700
	for range sent {
		offer(t, edge.Gateway, "src")
	}
	runAll(time.Second, "the refusal", func() bool {
		status, err := g.Ops.Status(t.Context())
		check(t, err)
		pulling := slices.ContainsFunc(status.Sources, func(s wire.SourceStatus) bool { return s.Name == "src" && s.Pull.Error == "" })
		return status.Healthy && !pulling && status.Troubled("source.refused", "src") && !status.Troubled(wire.SourceSilent, "src")
	}, g)
	if edge.Count(event.Dead) > 0 || edge.Count(event.Pending) == 0 || edge.Count(event.Pending)+g.Count(event.Pending) < sent {
		t.Errorf("the edge has %v, and the inner node %v", edge.Store.Totals(), g.Store.Totals())
	}
	if status := offer(t, g, "other"); status != http.StatusOK {
		t.Errorf("the other source is answered %d", status)
	}
}
