package ui_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/storetest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/ui"
	"holdfast/wal"
)

func TestOutageFromDiagnosisToRecovery(t *testing.T) {
	w, ctx := newWorld(t, ui.Options{}), t.Context()
	w.status.Store(422)
	event := w.sample()
	first, duplicate := w.post(event), w.post(event)
	w.post(w.sample())
	w.awaitCount(wire.Dead, 2)

	group := must(w.DeadLetters(ctx, "")).Groups[0]
	if group.Count != 2 || group.Safety != wire.Refused ||
		!bytes.HasPrefix(group.Sample.Attempts[0].Body, []byte("echo /hooks")) || group.Oldest.IsZero() {
		t.Errorf("%+v", group)
	}
	for _, id := range []string{event.Headers.Get("X-GitHub-Delivery"), first,
		duplicate, must(w.Request(ctx, first)).Routes[0].Delivery} {
		trace := must(w.Trace(ctx, id)).Requests
		if len(trace) != 2 || trace[1].DuplicateOf != first ||
			trace[0].Deliveries[0].Attempts[0].Status != 422 || !bytes.Equal(trace[0].Body, event.Body) {
			t.Errorf("%s: %+v", id, trace)
		}
	}
	for _, path := range []string{"/status", "/flow", "/requests", "/deliveries", "/requests/" + first,
		"/deliveries/" + group.Sample.ID, "/trace?id=" + first, "/dead-letters", "/export"} {
		if status, _, answer := w.call("GET", path, ""); status != 200 || strings.Contains(answer, "hush") {
			t.Errorf("%s: %d %s", path, status, answer)
		}
	}

	w.status.Store(200)
	must(w.Pause(ctx, "app"))
	id := must(w.Submit(ctx, wire.Submission{Kind: wire.Retry, Filter: group.Filter(), Rate: new(0.0)})).ID
	status := must(w.Status(ctx))
	if lane := status.Destinations[0]; lane.State != wire.LanePaused ||
		lane.OldestPending <= 0 || len(status.Jobs) != 1 ||
		fmt.Sprint(status.Requests, status.Deliveries) != "map[accepted:2 conflicting:0 duplicate:1 handshake:0 "+
			"rejected:0] map[dead:0 delivered:0 discarded:0 filtered:0 pending:2]" {
		t.Errorf("%+v", status)
	}
	must(w.ResumeAll(ctx))
	await.Until(t, "the job is done", func() bool { return must(w.Job(ctx, id)).Delivered == 2 })
	if attempts := must(w.Delivery(ctx, group.Sample.ID)).Attempts; len(attempts) != 2 ||
		attempts[1].Decision != wire.Delivered {
		t.Errorf("%+v", attempts)
	}
	page := must(w.Actions(ctx, wire.Paging{Limit: 2}))
	rest := must(w.Actions(ctx, wire.Paging{Cursor: page.Next}))
	if page.Complete || page.Items[1].Filter != group.Filter() || !rest.Complete || rest.Items[0].Action != "pause" {
		t.Errorf("%+v, then %+v", page, rest)
	}
}

func TestRejectedRequestsAreExplainedAndRecovered(t *testing.T) {
	w, ctx := newWorld(t, ui.Options{}), t.Context()
	genuine, forged := w.sample(), w.sample()
	forged.Body = []byte("{}")
	w.file.Store(new(strings.Replace(settings, "hush-source", "mistyped", 1)))
	must(w.Reload(ctx))
	var rejected []wire.Request
	w.post(genuine)
	w.post(forged)
	await.Until(t, "both are quarantined", func() bool {
		rejected = must(w.Requests(ctx, wire.List{Filter: wire.Filter{State: wire.Rejected}, OldestFirst: true})).Items
		return len(rejected) == 2
	})
	if found := must(w.Request(ctx, rejected[0].ID)).Diagnosis; found[0].Code != "signature_mismatch" {
		t.Errorf("%+v", found)
	}
	w.file.Store(new(settings))
	must(w.Reload(ctx))
	if found := must(w.Request(ctx, rejected[0].ID)).Diagnosis; found[0].Code != "valid" {
		t.Errorf("%+v", found)
	}
	again := wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: wire.Rejected}}
	if j := w.do(again); j.Delivered != 1 || j.Failed != 1 {
		t.Errorf("%+v", j)
	}
	if j := w.do(again); j.Selected != 1 || j.LeftOut["already recovered"] != 1 {
		t.Errorf("%+v", j)
	}
	w.awaitCount(wire.Delivered, 1)
	if trace := must(w.Trace(ctx, rejected[0].ID)).Requests; len(trace) != 2 ||
		trace[0].RecoveredAs != trace[1].ID || len(trace[0].Diagnosis) > 0 || trace[1].RecoveredFrom != trace[0].ID {
		t.Errorf("%+v", trace)
	}
}

func TestTailSendAndTry(t *testing.T) {
	w, ctx := newWorld(t, ui.Options{}), t.Context()
	var sent wire.Sent
	for range 2 { // from an empty log, and then from its end
		start := must(w.Tail(ctx, wire.Filter{}, wire.Paging{}))
		sent = must(w.SendTest(ctx, "github", wire.TestEvent{}))
		page := must(w.Tail(ctx, wire.Filter{}, wire.Paging{Cursor: start.Next}))
		if idle := must(w.Tail(ctx, wire.Filter{}, wire.Paging{Cursor: page.Next})); len(start.Items)+
			len(idle.Items) != 0 || idle.Next != page.Next ||
			sent.Status != 200 || len(page.Items) != 1 || page.Items[0].ID != sent.RequestID {
			t.Fatalf("%+v: %+v, %+v, %+v", sent, start, page, idle)
		}
	}
	supplied := &wire.SuppliedRequest{
		Body: wire.Bytes(`{"n":9007199254740993}`), Headers: []wire.Header{{Name: "X-GitHub-Event", Value: "push"}},
	}
	if tried := must(w.Try(ctx, wire.Try{Connection: "main", Transform: new("[.body.n, .event_type]"),
		Request: supplied})); string(tried.Output.Body) != `[9007199254740993,"push"]` {
		t.Errorf("%s", tried.Output.Body)
	}
	for filter, state := range map[string]string{"true": wire.Pending,
		"false": wire.Filtered, `error("no")`: wire.Dead} {
		if tried := must(w.Try(ctx, wire.Try{Filter: &filter, RequestID: sent.RequestID})); tried.State != state {
			t.Errorf("%s: %+v", filter, tried)
		}
	}
	w.awaitCount(wire.Delivered, 2)
}

func TestExportAndBodiesKeepEveryByte(t *testing.T) {
	w, ctx := newWorld(t, ui.Options{}), t.Context()
	for _, text := range []string{"\xff\x00<script>", "é\u2028\ufffd\n\""} {
		body := []byte(strings.Repeat(text, 50_000))
		r := &event.Request{State: event.Accepted, Source: "github", EventID: text,
			ReceivedAt: time.Now(), Request: webhook.Request{
				Method: "POST", Path: "/in/" + text, Query: "token=t&" + text, Body: body,
				Headers: webhook.Headers{{Name: "x-A", Value: text}, {Name: "X-a"},
					{Name: "Cookie", Value: "c"}, {Name: "Content-Type", Value: "text/html"}},
			}}
		must(0, w.store.Append(r, wal.Admission{}))
		var out bytes.Buffer
		var line wire.Exported
		must(0, w.Export(ctx, wire.Export{Filter: wire.Filter{EventID: text}, Credentials: true}, &out))
		must(0, json.Unmarshal(out.Bytes(), &line))
		got := webhook.Request{Method: line.Method, Path: string(line.Path), Query: string(line.Query), Body: line.Body}
		for _, h := range line.Headers {
			got.Headers = append(got.Headers, webhook.Header{Name: string(h.Name), Value: string(h.Value)})
		}
		if fmt.Sprint(got) != fmt.Sprint(r.Request) || string(line.EventID) != text {
			t.Errorf("%q changed in the export", text)
		}
		out.Reset()
		must(0, w.RequestBody(ctx, line.ID, &out))
		if detail := must(w.Request(ctx, line.ID)); !bytes.Equal(out.Bytes(), body) ||
			!detail.BodyTruncated || !bytes.HasPrefix(body, detail.Body) {
			t.Errorf("%q changed in the body", text)
		}
		if _, h, _ := w.call("GET", "/requests/"+line.ID+"/body",
			""); h.Get("Content-Type") != "application/octet-stream" ||
			h.Get("Content-Disposition") != "attachment" || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%v", h)
		}
	}
}

// BenchmarkViews shows how views fare as the store grows. One request in a hundred is dead, and one pending.
func BenchmarkViews(b *testing.B) {
	w, ctx, stored := newWorld(b, ui.Options{}), b.Context(), 0
	must(w.Pause(ctx, "app"))
	var early string
	for _, size := range []int{10_000, 1_000_000} {
		var filling sync.WaitGroup
		for worker := range 200 {
			filling.Go(func() {
				for n := stored + worker; n < size; n += 200 {
					r := &event.Request{State: event.Accepted, Source: "github",
						EventID: fmt.Sprint("evt_", n), ReceivedAt: time.Now(),
						Routes: []event.Route{{Connection: "main", Destination: "app", Filtered: n%100 > 1}}}
					must(0, w.store.Append(r, wal.Admission{}))
					if n%100 == 0 {
						must(0, storetest.Do(w.store, wal.Fail{ID: event.DeliveryID{Request: r.ID}}))
					}
				}
			})
		}
		if filling.Wait(); stored == 0 {
			early = time.Now().Format(time.RFC3339Nano)
		}
		stored = size
		for name, view := range map[string]func(){
			"newest":  func() { must(w.Requests(ctx, wire.List{})) },
			"by-time": func() { must(w.Requests(ctx, wire.List{Filter: wire.Filter{Until: early}})) },
			"pending": func() { must(w.Deliveries(ctx, wire.List{Filter: wire.Filter{State: wire.Pending}})) },
			"dead":    func() { must(w.Deliveries(ctx, wire.List{Filter: wire.Filter{State: wire.Dead}})) },
			"trace":   func() { must(w.Trace(ctx, "evt_5000")) },
			"status":  func() { must(w.Status(ctx)) },
		} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					view()
				}
			})
		}
	}
}
