package demo

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/gateway"
	"holdfast/internal/testkit/gatewaytest"
)

func TestDemoTellsItsStory(t *testing.T) {
	check, ctx := gatewaytest.Check, t.Context()
	t.Setenv("TMPDIR", t.TempDir())
	d, err := New()
	check(t, err)
	options, err := d.Options()
	check(t, err)
	options.Log = slog.New(slog.DiscardHandler)
	g, err := gateway.Start(options)
	check(t, err)
	defer func() {
		check(t, g.Stop(context.Background()))
		check(t, d.Close())
		if _, err := os.Stat(filepath.Dir(d.File)); err == nil {
			t.Error("the folder is still there")
		}
	}()
	check(t, d.CatchUp(ctx, g))
	await := func(what string, done func(api.Status) bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			status, err := g.Ops.Status(ctx)
			check(t, err)
			if done(status) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("still waiting for %s: %+v", what, status)
			}
		}
	}
	await("something of every kind", func(s api.Status) bool {
		return s.Requests[api.Duplicate] > 0 && s.Requests[api.Rejected] == 1 && s.Deliveries[api.Filtered] > 0 &&
			s.Deliveries[api.Dead] > 0 && s.Destinations[3].State == api.LaneDown
	})
	rejected, err := g.Ops.Requests(ctx, api.List{Filter: api.Filter{State: api.Rejected}})
	check(t, err)
	detail, err := g.Ops.Request(ctx, rejected.Items[0].ID)
	if err != nil || !strings.Contains(detail.Diagnosis[0].Text, "newline") {
		t.Errorf("the diagnosis is %v, %v", detail.Diagnosis, err)
	}

	_, err = g.Ops.Submit(ctx, api.Submission{Kind: api.Retry, Filter: api.Filter{State: api.Dead}, Rate: new(0.0)})
	check(t, err)
	d.clock.skip(outageEnds + time.Minute)
	await("everything to be delivered", func(s api.Status) bool { return s.Deliveries[api.Dead]+s.Deliveries[api.Pending] == 0 })
}
