package simulation_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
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
	{404},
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
		status, leave = m.receive(name, got, status)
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

// receive checks an attempt, and returns its status and what to call when it is over.
func (m *model) receive(destination string, got gatewaytest.Received, status int) (_ int, leave func()) {
	m.total["attempts"]++
	id, err := event.ParseDeliveryID(got.Header.Get("Holdfast-Delivery-Id"))
	var named sentEvent
	if err != nil || json.Unmarshal(got.Body, &named) != nil || named.N >= len(m.events) {
		m.t.Errorf("%s got %q, which no provider signed", destination, got.Body)
		return status, func() {}
	}
	e, d := m.events[named.N], m.delivery(id)
	m.bind(id.Request, e, "sent to a destination")
	connection, want := "ordered", e.body
	if e.source == "b" {
		connection, want = "shaped", fmt.Appendf(nil, `{"n":%d}`, e.N)
	} else if destination == "one" {
		connection = "plain"
	} else if destination == "four" {
		connection, want = "plain", fmt.Appendf(nil, `{"away":true,"n":%d}`, e.N)
	}
	excused := d.touched || d.failed && m.selecting
	pausedAt, paused := m.pausedAt[destination]
	switch {
	case !bytes.Equal(got.Body, want):
		m.t.Errorf("%s carries %q, and its provider signed %q", id, got.Body, e.body)
	case !e.passes(connection, destination) || connection == "shaped" && e.Broken:
		m.t.Errorf("%s was sent against the rules of %s", id, connection)
	case d.inFlight:
		m.t.Errorf("%s is in flight twice", id)
	case d.over && !excused:
		m.t.Errorf("%s was sent again after it had ended", id)
	case paused && e.N >= pausedAt:
		m.t.Errorf("%s was sent to %s, which was paused before it arrived", id, destination)
	}
	d.inFlight = true
	status = m.judge(destination, e, d, got, status)
	if connection != "ordered" {
		return status, func() { d.inFlight = false }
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
	return status, func() { d.inFlight, m.busy[l] = false, false }
}

// judge answers as the application would, given what its mood has drawn.
func (m *model) judge(destination string, e *sentEvent, d *delivery, got gatewaytest.Received, status int) int {
	if bytes.Equal(got.Body, e.body) {
		signer := slices.IndexFunc(secrets[:], func(secret string) bool {
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write(got.Body)
			return got.Header.Get("X-Hub-Signature-256") == "sha256="+hex.EncodeToString(mac.Sum(nil))
		})
		if signer < 0 {
			m.t.Errorf("event %d is signed with neither secret", e.N)
		} else if signer != m.layout().held {
			// That is a reason to die only if the application changed its secret between two attempts.
			d.wrongKeys[signer] = true
			d.failed = d.failed || d.wrongKeys[1-signer]
			m.total["signatures refused"]++
			return http.StatusBadRequest
		}
	}
	if e.Poison && m.poisoned {
		status = http.StatusInternalServerError
	}
	if status != http.StatusOK {
		d.failed, d.touched = true, d.touched || status == http.StatusNotFound // the breaker may take that death back
		return status
	}
	d.succeeded, d.over, e.reached[destination] = true, true, true
	return status
}
