package monitor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

func TestRecoveryCountsAsVerification(t *testing.T) {
	r := start(t, "", "")
	var wires [][]byte
	for range 12 { // enough for a run
		wires = append(wires, gatewaytest.Wire(r.Event("src", nil)))
	}
	r.Reconfigure(strings.Replace(pipeline(r.app, "", ""), "source-secret", "mistyped", 1))
	var ids []event.ID
	for _, raw := range wires {
		r.answered(raw, 401)
	}
	arrived := r.Clock.Now()
	r.Await("the quarantine", func() bool { return r.Store.SourceTotals("src").Rejected == 12 })
	for request, err := range r.Store.Requests(wal.Span{}) {
		check(t, err)
		if request.State == event.Rejected {
			ids = append(ids, request.ID)
		}
	}
	r.expect(0, "source.rejecting src")
	r.after(2 * time.Minute)
	r.Reconfigure(pipeline(r.app, "", ""))

	recoverAndWant := func(id event.ID, want time.Time) {
		t.Helper()
		_, err := r.Ingest.Recover(id)
		check(t, err)
		r.after(0)
		status := r.status()
		source := status.Sources[slices.IndexFunc(status.Sources, func(s wire.SourceStatus) bool { return s.Name == "src" })]
		if status.Alerted(wire.SourceRejecting, "src") || !source.LastRequest.Equal(want) || !source.Secrets[0].LastMatched.Equal(want) {
			t.Errorf("want no alert and the time %s, got %+v and %+v", want, status.Alerts, source)
		}
	}
	recoverAndWant(ids[0], arrived)
	r.Send("src", "")
	recoverAndWant(ids[1], r.Clock.Now())
}
