package gateway_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
)

func TestBodiesArriveByteForByte(t *testing.T) {
	slow(t)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(`{"zipped":true}`))
	check(t, zipper.Close())
	large := make([]byte, 25_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)

	g, app := start(t, "", "")
	for i, c := range []struct{ name, contentType, encoding, body string }{
		{"odd whitespace", "application/json", "", " {\t\"a\" :\r\n1.0 ,\"a\":1e0}\n\n"},
		{"form", "application/x-www-form-urlencoded", "", "b=%7e+x&a=1&a=&c"},
		{"multipart", "multipart/form-data; boundary=x", "", "pre\r\n--x\r\ncontent-disposition: form-data; name=a\r\n\r\n1\r\n--x--\r\npost"},
		{"gzip", "application/json", "gzip", zipped.String()},
		{"chunked", "text/plain", "", "in two chunks"},
		{"invalid UTF-8", "text/plain", "", "\xff\xfe\x00\xc3("},
		{"empty", "", "", ""},
		{"25 MB", "application/octet-stream", "", string(large)},
	} {
		r := g.Event("src", append([]byte{}, c.body...))
		r.Headers.Delete("Content-Type")
		for name, value := range map[string]string{"Content-Type": c.contentType, "Content-Encoding": c.encoding} {
			if value != "" {
				r.Headers.Set(name, value)
			}
		}
		wire := gatewaytest.Wire(r)
		if c.name == "chunked" {
			wire = bytes.Replace(wire, []byte("Content-Length: 13"), []byte("Transfer-Encoding: chunked"), 1)
			wire = bytes.Replace(wire, []byte(c.body), []byte("3\r\nin \r\na\r\ntwo chunks\r\n0\r\n\r\n"), 1)
		}
		_, id, err := gatewaytest.Exchange(g.IngestURL(), wire)
		check(t, err)
		g.AwaitState(event.DeliveryID{Request: id}, event.Delivered)
		revive(t, g, event.DeliveryID{Request: id}) // the second time it is read from disk
		g.AwaitAttempt(event.DeliveryID{Request: id}, 2)
		for _, got := range app.Received()[2*i:] {
			if string(got.Body) != c.body || got.Header.Get("Content-Type") != c.contentType || got.Header.Get("Content-Encoding") != c.encoding {
				t.Errorf("%s arrived changed, as %d bytes with %v", c.name, len(got.Body), got.Header)
			}
		}
	}
}

func TestQueryAndHeadersReachTheDestination(t *testing.T) {
	g, app := start(t, `forward_headers = ["x-forwarded-proto"]`+"\n"+`headers = {X-Team = "ops"}`, "")
	r := g.Event("src", nil)
	r.Query = "b=%2f+x&a=1&a=&c"
	for _, line := range []string{
		"X-Twice: 1", "x-twice: 2", "X-Twice: 1", "X-Team: spoofed", "X-Forwarded-Proto: https", "Connection: keep-alive, X-Hop", "X-Hop: 1",
		"Authorization: Bearer x", "Cookie: a=b", "X-Forwarded-For: 10.0.0.1", "X_Forwarded_User: root", "Remote-User: root", "Holdfast-Replay: true",
	} {
		name, value, _ := strings.Cut(line, ": ")
		r.Headers = append(r.Headers, webhook.Header{Name: name, Value: value})
	}
	id := g.Post(r)
	g.AwaitState(id, event.Delivered)
	got := app.Received()[0]
	if got.Target != "/hooks?"+r.Query {
		t.Errorf("the target is %s", got.Target)
	}
	for name, want := range map[string]string{
		"X-Twice": "1 2 1", "X-Team": "ops", "X-Forwarded-Proto": "https", "X-Hub-Signature-256": r.Headers.Get("X-Hub-Signature-256"),
		"Holdfast-Request-Id": id.Request.String(), "Holdfast-Delivery-Id": id.String(), "Idempotency-Key": id.String(),
		"Holdfast-Attempt": "1", "Holdfast-Source": "src",
		"X-Hop": "", "Authorization": "", "Cookie": "", "X-Forwarded-For": "", "X_Forwarded_User": "", "Remote-User": "", "Holdfast-Replay": "",
	} {
		if value := strings.Join(got.Header.Values(name), " "); value != want {
			t.Errorf("%s is %q, want %q", name, value, want)
		}
	}
}

func TestEveryAcknowledgedRequestOutlivesPowerCuts(t *testing.T) {
	slow(t)
	g, app := start(t, "", "")
	random := rand.New(rand.NewPCG(7, 7))
	var mu sync.Mutex
	var acknowledged []string
	for round := 0; round < 25 || len(acknowledged) < 200; round++ {
		var cut *disktest.Disk
		disk, url, writesLeft := g.Disk, g.IngestURL(), 1+random.IntN(30)
		disk.Intercept(func(disktest.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if writesLeft--; writesLeft == 0 {
				cut = disk.PowerCut(random)
			}
			return nil
		})
		var senders sync.WaitGroup
		for sender := range 4 {
			senders.Go(func() {
				for n, running := 0, true; running; n++ {
					body := fmt.Sprintf(`{"event":"%d-%d-%d"}`, round, sender, n)
					status, _, err := gatewaytest.Exchange(url, gatewaytest.Wire(g.Event("src", []byte(body))))
					mu.Lock()
					if running = cut == nil && err == nil; running && status == http.StatusOK {
						acknowledged = append(acknowledged, body)
					}
					mu.Unlock()
				}
			})
		}
		// Until the end the destination takes nothing, so what arrives there has come off the disk.
		app.Answer(http.StatusConflict)
		senders.Wait()
		g.BootFrom(cut)
	}
	before := len(app.Received())
	app.Answer(http.StatusOK)
	g.Run(time.Minute, "the backlog to drain", func() bool { return g.Count(event.Pending) == 0 })
	delivered := app.Bodies()[before:]
	for _, body := range acknowledged {
		if !slices.Contains(delivered, body) {
			t.Fatalf("%s was acknowledged and never delivered", body)
		}
	}
}

func TestNothingIsDeliveredBeforeItIsDurable(t *testing.T) {
	g, app := start(t, "", "")
	syncing, proceed := make(chan struct{}), make(chan struct{})
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			g.Disk.Intercept(nil)
			close(syncing)
			<-proceed
		}
		return nil
	})
	go func() { _, _, _ = gatewaytest.Exchange(g.IngestURL(), gatewaytest.Wire(g.Event("src", nil))) }()
	await.Receive(t, "the fsync", syncing)
	for range 50 { // every timer that a lane could have set gets its chance
		g.Clock.Advance(time.Minute)
		await.Idle(t)
	}
	early := attemptsBegun(g, app)
	close(proceed)
	g.Await("the delivery", func() bool { return g.Count(event.Delivered) == 1 })
	if early != 0 {
		t.Fatal("it was delivered while its fsync was still running")
	}
}

func TestHangingDestinationDoesNotSlowAnother(t *testing.T) {
	slow(t)
	app, stuck := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
	stuck.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-stuck.Ended })
	g := gatewaytest.Start(t, pipeline(app, "", "")+fmt.Sprintf(`
[destinations.stuck]
url = %q
timeout = "10m"

[connections.stuck]
source = "src"
destination = "stuck"
`, stuck.URL))
	flood(t, g, 10_000, event.Route{Connection: "stuck", Destination: "stuck"})
	g.Await("the hanging attempts", func() bool { return len(stuck.Received()) == 16 })
	for range 100 {
		g.AwaitState(g.Send("src", ""), event.Delivered)
	}
	if hanging, pending := len(stuck.Received()), g.Count(event.Pending); hanging != 16 || pending != 10_100 {
		t.Fatalf("%d attempts hang, and %d deliveries are pending", hanging, pending)
	}
}

func TestRedirectIsNotADelivery(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusFound, "Location", app.URL+"/login")
	d := g.AwaitState(g.Send("src", ""), event.Dead)
	if d.Cause != "HTTP 302" || d.Safety != event.RefusedByDestination || d.Last.Headers.Get("Location") == "" || len(app.Received()) != 1 {
		t.Fatalf("after %d requests the delivery is %+v", len(app.Received()), d)
	}
}

func TestThreeDaysOfRetries(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusInternalServerError)
	id := g.Send("src", "")
	schedule := g.Config().Destinations["app"].Retry.Schedule
	d := g.AwaitAttempt(id, 1)
	for n := 1; d.State == event.Pending; n++ {
		want := schedule[min(n, len(schedule))-1]
		if delay := d.Last.NextDelay; delay < want*8/10 || delay > want*12/10 {
			t.Fatalf("attempt %d is followed after %v, want about %v", n, delay, want)
		}
		if n%10 == 0 {
			g.Restart()
		}
		g.Clock.Advance(d.Due.Sub(g.Store.Now()) - time.Millisecond)
		await.Idle(t)
		if attemptsBegun(g, app) != n {
			t.Fatalf("attempt %d came early", n+1)
		}
		g.Run(5*time.Millisecond, "the next attempt", func() bool { return len(app.Received()) > n })
		d = g.AwaitAttempt(id, n+1)
	}
	attempts, err := g.Store.Attempts(&d, 1, 1000)
	check(t, err)
	age := d.Last.Start.Sub(attempts[0].Start)
	if d.State != event.Dead || age < 72*time.Hour || age > 74*time.Hour || len(attempts) != len(app.Received()) || d.Safety != event.MaybeProcessed {
		t.Fatalf("after %v and %d attempts the delivery is %+v", age, len(attempts), d)
	}
}

func TestStopFinishesAttemptsInFlight(t *testing.T) {
	g, app := start(t, "", "")
	proceed := make(chan struct{})
	app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-proceed })
	id := g.Send("src", "")
	g.Await("the attempt", func() bool { return len(app.Received()) == 1 })
	stopped := make(chan error)
	go func() { stopped <- g.Stop(context.Background()) }()
	g.Await("the lanes to stop", func() bool { return len(g.Scheduler.Lanes()) == 0 })
	close(proceed)
	check(t, <-stopped)
	g.PowerCut()
	if d := g.Delivery(id); d.State != event.Delivered || len(app.Received()) != 1 {
		t.Fatalf("after %d attempts the delivery is %s", len(app.Received()), d.State)
	}
}

func TestLargeBodiesInFlightAreBoundedWithoutStoppingAnotherLane(t *testing.T) {
	slow(t)
	app, stuck := gatewaytest.NewApp(t), gatewaytest.NewApp(t)
	proceed := make(chan struct{})
	stuck.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-proceed })
	g := gatewaytest.Start(t, pipeline(app, "", "")+fmt.Sprintf(
		"[destinations.stuck]\nurl = %q\ntimeout = '10m'\n[connections.stuck]\nsource = 'src'\ndestination = 'stuck'", stuck.URL))
	for range 5 {
		g.AwaitState(g.Send("src", strings.Repeat("x ", 10<<20)), event.Delivered)
	}
	g.Await("the hanging attempts", func() bool { return len(stuck.Received()) >= 3 })
	await.Idle(t)
	hanging := len(stuck.Received())
	close(proceed)
	g.Await("the rest", func() bool { return g.Count(event.Delivered) == 10 })
	if hanging != 3 {
		t.Fatalf("%d bodies of 20 MiB were in flight to one destination", hanging)
	}
}
