package monitor_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"holdfast/ingest"
	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/ui/monitor"
)

// large is a gateway of 200 sources and 200 destinations.
func large(t testing.TB) *gatewaytest.Gateway {
	var text strings.Builder
	app := gatewaytest.NewApp(t)
	for i := range 200 {
		fmt.Fprintf(&text, "sources.s%d = {provider = 'github', secret = 's'}\ndestinations.d%[1]d = {url = '%s'}\n", i, app.URL)
		fmt.Fprintf(&text, "connections.c%d = {source = 's%[1]d', destination = 'd%[1]d'}\n", i)
	}
	return gatewaytest.Start(t, text.String())
}

// hotPath returns what a monitor on the real clock does for one accepted and delivered event.
func hotPath(t testing.TB) func() {
	g := large(t)
	m := monitor.New(clock.System{}, slog.New(slog.DiscardHandler))
	check(t, m.Watch(monitor.Gateway{Store: g.Store}))
	check(t, m.Configure(g.Config()))
	now := time.Now()
	report := ingest.Report{
		Result: ingest.Result{Outcome: ingest.Accepted, Secret: provider.Fingerprint(g.Store.HashKey(), "s")},
		Source: "s77", At: now, Duration: 3 * time.Millisecond,
	}
	delivery := &event.Delivery{
		Source: "s77", Destination: "d77", State: event.Delivered,
		Last: event.Attempt{Number: 1, Start: now.Add(time.Millisecond), Duration: 20 * time.Millisecond, Decision: event.Delivered},
	}
	return func() {
		m.Answered(report)
		m.Attempted(delivery, now)
	}
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100_000, hotPath(t)); n != 0 {
		t.Errorf("%v allocations an event", n)
	}
}

func BenchmarkEvent(b *testing.B) {
	event := hotPath(b)
	b.ReportAllocs()
	for b.Loop() {
		event()
	}
}

func BenchmarkEventContended(b *testing.B) {
	event := hotPath(b)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			event()
		}
	})
}

func BenchmarkScrape(b *testing.B) {
	g := large(b)
	var output bytes.Buffer
	for b.Loop() {
		output.Reset()
		g.Monitor.WriteMetrics(&output)
	}
	b.ReportMetric(float64(output.Len()), "bytes")
	b.ReportMetric(float64(bytes.Count(output.Bytes(), []byte("\n"))), "lines")
}

func BenchmarkLook(b *testing.B) {
	g := large(b)
	for b.Loop() {
		g.Monitor.Look(b.Context())
	}
}
