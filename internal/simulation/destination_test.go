package simulation_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"holdfast/internal/gateway/gatewaytest"
	"holdfast/wal"
)

// mood is the statuses that a destination draws its answers from. Without any, it is healthy.
type mood []int

const hangUp = 0

var moods = []mood{
	nil, nil,
	{200, 200, 200, 409, 500, hangUp},
	{502, 503, hangUp},
	{200, 429},
	{200, 400, 302},
}

// answer plays every destination.
func (m *model) answer(w http.ResponseWriter, got gatewaytest.Received) {
	status, dawdle, leave := http.StatusServiceUnavailable, time.Duration(0), func() {}
	m.witness(func() {
		name := strings.TrimPrefix(got.Target, "/")
		if status = http.StatusOK; m.moods[name] != nil {
			status = m.moods[name][m.dice.IntN(len(m.moods[name]))]
		}
		if m.dice.IntN(4) == 0 {
			dawdle = time.Millisecond
		}
		leave = m.receive(name, got, status == http.StatusOK)
	})
	time.Sleep(dawdle)
	m.locked(leave)
	switch status {
	case hangUp:
		panic(http.ErrAbortHandler)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "30")
	}
	w.WriteHeader(status)
}

// receive checks an attempt, and returns what to call when it is over.
func (m *model) receive(destination string, got gatewaytest.Received, succeeds bool) (leave func()) {
	m.total["attempts"]++
	id, err := wal.ParseDeliveryID(got.Header.Get("Holdfast-Delivery-Id"))
	var named event
	if err != nil || json.Unmarshal(got.Body, &named) != nil || named.N >= len(m.events) {
		m.t.Errorf("%s got %q, which no provider signed", destination, got.Body)
		return func() {}
	}
	e, d := m.events[named.N], m.delivery(id)
	m.bind(id.Request, e, "sent to a destination")
	connection, want := "ordered", e.body
	if e.source == "b" {
		connection, want = "shaped", fmt.Appendf(nil, `{"n":%d}`, e.N)
	} else if destination == "one" {
		connection = "plain"
	}
	excused := d.touched || d.failed && m.selecting
	pausedAt, paused := m.pausedAt[destination]
	switch {
	case !bytes.Equal(got.Body, want):
		m.t.Errorf("%s carries %q, and its provider signed %q", id, got.Body, e.body)
	case !e.passes(connection) || connection == "shaped" && e.Broken:
		m.t.Errorf("%s was sent against the rules of %s", id, connection)
	case d.inFlight:
		m.t.Errorf("%s is in flight twice", id)
	case d.over && !excused:
		m.t.Errorf("%s was sent again after it had ended", id)
	case paused && e.N >= pausedAt:
		m.t.Errorf("%s was sent to %s, which was paused before it arrived", id, destination)
	}
	d.inFlight, d.succeeded, d.failed, d.over = true, d.succeeded || succeeds, d.failed || !succeeds, d.over || succeeds
	if connection != "ordered" {
		return func() { d.inFlight = false }
	}

	l := line{destination, e.Key}
	if m.busy[l] {
		m.t.Errorf("%s is in flight together with another of its key", id)
	}
	m.busy[l] = true
	// Had a later delivery gone while this one was pending, this one would now come after it.
	if got.Header.Get("Holdfast-Replay") == "" {
		if id.Compare(m.furthest[l]) >= 0 {
			m.furthest[l] = id
		} else if !excused {
			m.t.Errorf("%s was overtaken at %s by %s, of the same key", id, destination, m.furthest[l])
		}
	}
	return func() { d.inFlight, m.busy[l] = false, false }
}
