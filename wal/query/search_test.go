package query_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/storetest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal"
	"holdfast/wal/query"
)

var start = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) (*wal.Store, *clock.Fake) {
	c := clock.NewFake(start)
	s, err := wal.Open(wal.Options{Dir: "/data", FS: disktest.New().FS(), Clock: c})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, c
}

// pages walks a search as a client would, through its cursor.
func pages(t *testing.T, s *wal.Store, first query.Search, limit int) (ids []string) {
	for cursor := ""; ; {
		search := first
		check(t, search.Seek(cursor))
		slice, err := search.Next(t.Context(), s, limit)
		check(t, err)
		for _, row := range slice.Rows {
			if search.Deliveries {
				ids = append(ids, row.Delivery.ID.String())
			} else {
				ids = append(ids, row.Request.ID.String())
			}
		}
		if cursor = search.Cursor(); slice.Complete {
			return ids
		}
	}
}

func TestPagesEqualAPlainScan(t *testing.T) {
	s, c := open(t)
	random := rand.New(rand.NewPCG(1, 2))
	type entry struct {
		r *event.Request
		d event.Delivery
	}
	var all []entry
	for range 200 {
		c.Advance(time.Minute)
		r := &event.Request{
			Request: webhook.Request{Body: fmt.Append(nil, "order ", random.IntN(5))}, State: event.Accepted, ReceivedAt: c.Now(),
			Source: fmt.Sprint("s", random.IntN(2)), EventID: fmt.Sprint("e", random.IntN(20)), EventType: fmt.Sprint("invoice.", random.IntN(3)),
			Routes: []event.Route{{Connection: "x", Destination: "a"}, {Connection: "y", Destination: "b"}, {Connection: "z", Destination: "a"}},
		}
		check(t, s.Append(r, wal.Admission{}))
		for n := range r.Routes {
			e := entry{r, r.NewDelivery(n)}
			if kind := random.IntN(5); kind > 0 {
				var command wal.Command = wal.Hold{ID: e.d.ID}
				if kind > 1 {
					attempt := event.Attempt{Decision: event.Dead, Status: []int{2: 200, 404, 503}[kind]}
					if attempt.Status == 200 {
						attempt.Decision = event.Delivered
					}
					outcome := event.Outcome{Attempt: attempt, Cause: fmt.Sprint(attempt.Status)}
					command = &wal.RecordAttempt{ID: e.d.ID, Outcome: outcome, Ordered: true}
				}
				err := storetest.Do(s, command)
				check(t, err)
				e.d, err = s.Delivery(e.d.ID)
				check(t, err)
			}
			all = append(all, e)
		}
	}
	for typed, matches := range map[wire.Filter]func(entry) bool{
		{}:                                 func(entry) bool { return true },
		{State: "Dead", Destination: "a"}:  func(e entry) bool { return e.d.State == event.Dead && e.d.Destination == "a" },
		{State: "dead", Cause: "404"}:      func(e entry) bool { return e.d.Cause == "404" },
		{State: "pending", Source: "s1"}:   func(e entry) bool { return e.d.State == event.Pending && e.r.Source == "s1" },
		{State: "held"}:                    func(e entry) bool { return e.d.State == event.Pending && e.d.Stage == event.Held },
		{State: "delivered"}:               func(e entry) bool { return e.d.State == event.Delivered },
		{Status: "5xx", Connection: "z"}:   func(e entry) bool { return e.d.Last.Status == 503 && e.d.Connection == "z" },
		{EventID: "e7"}:                    func(e entry) bool { return e.r.EventID == "e7" },
		{EventType: "*.2", Contains: " 3"}: func(e entry) bool { return e.r.EventType == "invoice.2" && string(e.r.Body) == "order 3" },
		{State: "dead", Since: "2h", Until: "2027-01-02T03:00:00Z"}: func(e entry) bool {
			age := e.r.ReceivedAt.Sub(start)
			return e.d.State == event.Dead && age >= 80*time.Minute && age < 3*time.Hour
		},
	} {
		filter, err := query.Parse(typed, c.Now())
		check(t, err)
		want := map[bool][]string{}
		for _, e := range all {
			if matches(e) {
				want[true], want[false] = append(want[true], e.d.ID.String()), slices.Compact(append(want[false], e.r.ID.String()))
			}
		}
		if len(want) == 0 {
			t.Fatalf("%s matches nothing", typed)
		}
		for deliveries, ids := range want {
			for _, newest := range []bool{false, true} {
				for _, limit := range []int{1, 7, 1000} {
					if got := pages(t, s, query.Search{Filter: filter, Deliveries: deliveries, Rest: wal.Span{NewestFirst: newest}}, limit); !slices.Equal(got, ids) {
						t.Errorf("%s, deliveries %t, newest %t, limit %d: got %d, want %d", typed, deliveries, newest, limit, len(got), len(ids))
					}
				}
				slices.Reverse(ids)
			}
		}
	}
}

func TestALongSearchComesInSlicesAndCanBeCancelled(t *testing.T) {
	s, _ := open(t)
	for n := range 10 {
		body := append(make([]byte, 8<<20), fmt.Sprint("needle", n)...)
		check(t, s.Append(&event.Request{Request: webhook.Request{Body: body}, State: event.Accepted, Source: "s", ReceivedAt: start}, wal.Admission{}))
	}
	search := query.Search{Filter: query.Filter{Filter: wire.Filter{Contains: "needle9"}}}
	if got := pages(t, s, search, 5); len(got) != 1 {
		t.Errorf("found %v", got)
	}
	if slice, err := search.Next(t.Context(), s, 5); err != nil || slice.Complete || len(slice.Rows) > 0 || slice.Scanned == 0 {
		t.Errorf("%+v, %v", slice, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := search.Next(ctx, s, 5); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestParse(t *testing.T) {
	now := start.In(time.FixedZone("", 3600))
	for text, want := range map[string]time.Duration{
		"2h": -2 * time.Hour, "1d ago": -24 * time.Hour, "2027-01-02": -time.Hour, "2027-01-02 03:30": 150 * time.Minute, "2027-01-02t00:00:00.5z": time.Second / 2,
	} {
		if f, err := query.Parse(wire.Filter{Since: text}, now); err != nil || f.Start().Sub(start) != want {
			t.Errorf("%s: %v, %v", text, f.Start(), err)
		}
	}
	for want, typed := range map[string]wire.Filter{
		"not a state": {State: "failed"}, "since: ": {Since: "02/01/2027"}, "not before": {Since: "1h", Until: "2h"}, "status: ": {Status: "5"},
	} {
		if _, err := query.Parse(typed, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", typed, err)
		}
	}
}
