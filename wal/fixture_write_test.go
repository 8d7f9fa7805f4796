package wal

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/webhook"
)

const fixtureDir = "testdata/format1"

var writeFixture = flag.Bool("write-fixture", false, "write "+fixtureDir+" again; never do so once its format is released")

func largeFixtureBody() []byte { return bytes.Repeat([]byte("0123456789abcdef"), 140_000) }

func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("needs -write-fixture")
	}
	g := newRig(t, Options{Dir: t.TempDir()})
	g.tx.boot = 1
	add := func(eventID string, edits ...func(*event.Request)) *event.Request {
		g.clock.Advance(time.Second)
		return g.add(eventID, []byte("body of "+eventID), edits...)
	}
	delivered := add("delivered", func(r *event.Request) {
		r.Query, r.Sender, r.EventType, r.Secret, r.CredentialRemoved = "a=1&a=2", "192.0.2.1", "push", "fingerprint", true
		r.Headers = webhook.Headers{{Name: "X-One", Value: "1"}, {Name: "x-one", Value: "\xff"}}
		r.FirstArrival, r.PublicURL = r.ReceivedAt.Add(-time.Minute), "https://hooks.example.com"
		r.Routes = append(r.Routes, event.Route{Connection: "picky", Destination: "other", Filtered: true})
	})
	g.edit(delivered, func(tx *txn, d *event.Delivery) error {
		d.State, d.Routed = event.Delivered, true
		tx.setOutput(d, "application/json", []byte(`{"n":1}`))
		return tx.record(d, event.Attempt{Start: g.clock.Now(), Duration: time.Millisecond, Status: 200, Decision: event.Delivered})
	})
	add("delivered")
	add("handshake", func(r *event.Request) { r.State, r.Routes = event.Handshake, nil })
	bad := add("rejected", rejected, func(r *event.Request) { r.Credential = "presented" })
	add("oversized", rejected, func(r *event.Request) { r.Body, r.BodyDropped, r.BodySize = nil, true, 99_000_000 })
	g.end(add("recovered", func(r *event.Request) { r.RecoveredFrom = bad.ID }), event.Filtered)
	add("unrouted", unrouted)
	add("large", func(r *event.Request) { r.Body = largeFixtureBody() })
	dead := add("dead")
	for n := range 5 {
		g.edit(dead, func(tx *txn, d *event.Delivery) error {
			d.State, d.Cause, d.Detail, d.Safety = event.Dead, "status 500", "budget spent", event.MaybeProcessed
			d.Budget = event.Budget{Attempts: n + 1, Since: dead.ReceivedAt, Delay: time.Minute}
			return tx.record(d, event.Attempt{
				Delay: time.Second, Start: g.clock.Now(), Duration: time.Millisecond, Probe: n == 1, Status: 500, Failure: "status", Error: "oops",
				Headers: webhook.Headers{{Name: "Retry-After", Value: "60"}}, Body: []byte("no"),
				Decision: event.Pending, Why: "5xx", NextDelay: time.Minute, RetryAfter: true,
			})
		})
	}
	replaced := add("replaced")
	replay := event.Delivery{Connection: "conn", Destination: "app", Job: "job1", Replaces: event.DeliveryID{Request: replaced.ID}}
	g.ok(g.apply(func(tx *txn) error { return addReplay(tx, replaced, &replay) }))
	g.edit(replaced, func(_ *txn, d *event.Delivery) error { d.State, d.ReplacedBy = event.Discarded, replay.ID; return nil })
	for _, name := range []string{"first", "blocked"} {
		g.edit(add(name), func(tx *txn, d *event.Delivery) error {
			d.OrderKey = "k"
			*d, _ = event.Retry(*d, "", tx.now.Add(time.Hour))
			return nil
		})
	}
	g.edit(add("held"), func(_ *txn, d *event.Delivery) error { d.Stage = event.Held; return nil })
	g.ok(g.update(func(tx *txn) error { tx.SetNote("space", "flushed", []byte("1")); return nil }))
	g.ok(g.engine.Flush())

	// From here on only the WAL has it.
	g.ok(g.update(func(tx *txn) error { tx.SetNote("space", "logged", []byte("2")); return nil }))
	add("logged")
	g.ok(errors.Join(os.RemoveAll(fixtureDir), os.MkdirAll(fixtureDir, 0o750)))
	g.ok(os.CopyFS(filepath.Join(fixtureDir, storeFolder), os.DirFS(filepath.Join(g.engine.Dir, storeFolder))))
}
