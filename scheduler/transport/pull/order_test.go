package pull

import (
	"net/http"
	"slices"
	"testing"

	"holdfast/internal/event"
	bt "holdfast/internal/testkit/brokertest"
	"holdfast/scheduler/transport"
)

func TestBatchIsOldestFirst(t *testing.T) {
	e := newEdge(t)
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	polled := e.poll("?max=10", "")
	var want, got []string
	e.mu.Lock() // so that they make one batch
	for i, id := 0, (event.ID{}); i < 6; i++ {
		id = id.Next()
		want = append(want, event.DeliveryID{Request: id}.String())
	}
	for i, id := range slices.Backward(want) {
		m := bt.Message(i, 10+i)
		m.DeliveryID, m.EventID = id, "\n,"
		e.lease(m, make(chan transport.Result, 1))
	}
	e.mu.Unlock()
	for _, d := range (<-polled).Get("deliveries").Array() {
		got = append(got, d.Get("delivery_id").Str)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
