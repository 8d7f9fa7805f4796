package demo

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/gateway"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/wire"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestDemoTellsItsStory(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	check, ctx := gatewaytest.Check, t.Context()
	t.Setenv("TMPDIR", t.TempDir())
	d, err := New()
	check(t, err)
	launch, err := d.Launch()
	check(t, err)
	g, err := gateway.Start(gateway.Options{
		Config: launch.Config, Clock: launch.Clock, Log: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	defer func() {
		check(t, g.Stop(context.Background()))
		check(t, d.Close())
		if _, err := os.Stat(filepath.Dir(d.File)); err == nil {
			t.Error("the folder is still there")
		}
	}()
	check(t, d.CatchUp(ctx, g))
	until := func(what string, done func(wire.Status) bool) {
		t.Helper()
		await.Until(t, what, func() bool {
			status, err := g.Ops.Status(ctx)
			check(t, err)
			return done(status)
		})
	}
	until("something of every kind", func(s wire.Status) bool {
		return s.Requests[wire.Duplicate] > 0 && s.Requests[wire.Rejected] == 1 && s.Deliveries[wire.Filtered] > 0 &&
			s.Deliveries[wire.Dead] > 0 && s.Destinations[3].State == wire.LaneDown
	})
	rejected, err := g.Ops.Requests(ctx, wire.List{Filter: wire.Filter{State: wire.Rejected}})
	check(t, err)
	detail, err := g.Ops.Request(ctx, rejected.Items[0].ID)
	if err != nil || !strings.Contains(detail.Diagnosis[0].Text, "newline") {
		t.Errorf("the diagnosis is %v, %v", detail.Diagnosis, err)
	}

	_, err = g.Ops.Submit(ctx, wire.Submission{Kind: wire.Retry, Filter: wire.Filter{State: wire.Dead}, Rate: new(0.0)})
	check(t, err)
	d.clock.skip(outageEnds + time.Minute)
	until("everything to be delivered", func(s wire.Status) bool {
		return s.Deliveries[wire.Dead]+s.Deliveries[wire.Pending] == 0
	})
}
