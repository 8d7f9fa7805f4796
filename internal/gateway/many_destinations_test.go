package gateway_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// BenchmarkManyDestinations times each operation on six dead letters for every destination, in milliseconds.
// Four times the destinations should cost about four times as much.
func BenchmarkManyDestinations(b *testing.B) {
	for _, fanOut := range []bool{true, false} {
		for _, n := range []int{1000, 4000} {
			b.Run(fmt.Sprintf("fan-out=%t/%d", fanOut, n), func(b *testing.B) { timeOperations(b, n, fanOut) })
		}
	}
}

func timeOperations(b *testing.B, destinations int, fanOut bool) {
	var text strings.Builder
	text.WriteString("sources.src = {provider = 'none'}\n")
	var routes []event.Route
	for i := range destinations {
		fmt.Fprintf(&text, "destinations.d%d = {pull = true, token = 'token-of-consumer-%[1]d'}\nconnections.d%[1]d = {source = 'src', destination = 'd%[1]d'}\n", i)
		routes = append(routes, event.Route{Connection: fmt.Sprint("d", i), Destination: fmt.Sprint("d", i), Failure: &event.Failure{Cause: "HTTP 400"}})
	}
	g := gatewaytest.Start(b, text.String())
	appendEach := func() {
		var entries []wal.Entry
		for rest := routes; len(rest) > 0; {
			r := &event.Request{State: event.Accepted, Source: "src", ReceivedAt: g.Clock.Now(), Routes: rest}
			if !fanOut {
				r.Routes = rest[:1]
			}
			entries, rest = append(entries, wal.Entry{Request: r}), rest[len(r.Routes):]
		}
		gatewaytest.Check(b, g.Store.AppendAll(entries))
	}
	for range 6 {
		appendEach()
	}
	timed := func(name string, operation func() error) {
		began := time.Now()
		gatewaytest.Check(b, operation())
		b.ReportMetric(time.Since(began).Seconds()*1e3, name)
	}
	ctx, dead := b.Context(), wire.Filter{State: wire.Dead}
	timed("look", func() error { g.Monitor.Look(ctx); return nil })
	timed("status", func() error { _, err := g.Ops.Status(ctx); return err })
	timed("metrics", func() error { g.Monitor.WriteMetrics(io.Discard); return nil })
	timed("groups", func() error { _, err := g.Ops.DeadLetters(ctx, ""); return err })
	timed("list", func() error { _, err := g.Ops.Requests(ctx, wire.List{Filter: dead}); return err })
	for _, kind := range []wire.Kind{wire.Retry, wire.Replay} {
		timed("count-"+string(kind), func() error { _, err := g.Ops.Preview(ctx, wire.Submission{Kind: kind, Filter: dead}); return err })
	}
	timed("discard", func() error {
		_, err := g.Ops.Submit(ctx, wire.Submission{Kind: wire.Discard, Filter: dead})
		for err == nil && g.Store.DestinationTotals(routes[destinations-1].Destination).Discarded < 6 {
			time.Sleep(time.Millisecond)
		}
		return err
	})

	// And once each destination has a delivery that no consumer has pulled for long.
	for i := range routes {
		routes[i].Failure = nil
	}
	appendEach()
	g.Clock.Advance(24 * time.Hour)
	g.Monitor.Look(ctx) // which stores an alert for each
	timed("look-pending", func() error { g.Monitor.Look(ctx); return nil })
	timed("status-pending", func() error { _, err := g.Ops.Status(ctx); return err })
}
