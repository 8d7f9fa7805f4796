package gateway_test

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// docs/guarantees.md lists these tests by name.

func requestState(t *testing.T, g *gatewaytest.Gateway, id event.DeliveryID) (event.RequestState, event.ID) {
	t.Helper()
	r, err := g.Store.Request(id.Request)
	check(t, err)
	return r.State, r.Original
}

func headerOfEach(app *gatewaytest.App, name string) (values []string) {
	for _, r := range app.Received() {
		values = append(values, r.Header.Get(name))
	}
	return values
}

func TestGuaranteeCrashBeforeCommit(t *testing.T) {
	g, app := start(t, "", "")
	check(t, g.Scheduler.Pause("app")) // the abandoned gateway must send nothing
	hook, syncing, proceed := g.Event("src", nil), make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(syncing)
		<-proceed
	})
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			stall()
		}
		return nil
	})
	sender := dialRaw(t, g)
	sender.send(string(gatewaytest.Wire(hook)))
	await.Receive(t, "the fsync", syncing)
	await.Idle(t)
	cut := g.Disk.PowerCut(nil)
	if sender.answered() {
		t.Error("the request was answered before its fsync")
	}
	close(proceed)
	sender.status()
	g.BootFrom(cut)

	check(t, g.Scheduler.Resume("app"))
	again := g.Post(hook)
	if state, _ := requestState(t, g, again); state != event.Accepted {
		t.Fatalf("the provider's second try is %s", state)
	}
	g.AwaitState(again, event.Delivered)
	if n := len(app.Received()); n != 1 || g.Count(event.Pending) != 0 {
		t.Fatalf("%d attempts, and %d pending", n, g.Count(event.Pending))
	}
}

func TestGuaranteeCommitWithLostResponse(t *testing.T) {
	g, app := start(t, "", "")
	check(t, g.Scheduler.Pause("app"))
	hook := g.Event("src", nil)
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.IngestURL(), "http://"))
	check(t, err)
	_, err = conn.Write(gatewaytest.Wire(hook))
	check(t, err)
	g.Await("the commit", func() bool { return g.Count(event.Pending) == 1 })
	check(t, conn.Close())
	g.PowerCut()

	state, original := requestState(t, g, g.Post(hook))
	if state != event.Duplicate {
		t.Fatalf("the provider's second try is %s", state)
	}
	check(t, g.Scheduler.Resume("app"))
	g.AwaitState(event.DeliveryID{Request: original}, event.Delivered)
	if n := len(app.Received()); n != 1 || g.Count(event.Pending) != 0 {
		t.Fatalf("%d attempts, and %d pending", n, g.Count(event.Pending))
	}
}

func TestGuaranteeSameEventTwice(t *testing.T) {
	g, app := start(t, "", "")
	raw := gatewaytest.Wire(g.Event("src", nil))
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() {
			if status, _, err := gatewaytest.Exchange(g.IngestURL(), raw); status != http.StatusOK {
				t.Errorf("a copy was answered %d, %v", status, err)
			}
		})
	}
	senders.Wait()
	g.Await("the delivery", func() bool { return g.Count(event.Pending) == 0 })
	duplicates := g.Store.SourceTotals("src").Duplicate
	if n := len(app.Received()); n != 1 || duplicates != 49 {
		t.Fatalf("%d attempts, and %d duplicates", n, duplicates)
	}
}

func TestGuaranteeCrashDuringDelivery(t *testing.T) {
	g, app := start(t, "", "")
	app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-app.Ended })
	id := g.Send("src", "")
	g.Await("the attempt", func() bool { return len(app.Received()) == 1 })
	app.Answer(http.StatusOK)
	g.PowerCut()
	d, bodies := g.AwaitState(id, event.Delivered), app.Bodies()
	if keys := headerOfEach(app, "Idempotency-Key"); !slices.Equal(keys, []string{id.String(), id.String()}) || bodies[0] != bodies[1] {
		t.Fatalf("the destination got %q with the keys %v", bodies, keys)
	}
	if d.Last.Number != 1 {
		t.Fatalf("%d attempts are recorded, though the first was cut off", d.Last.Number)
	}
}

func TestGuaranteeRetryAfterHint(t *testing.T) {
	g, app := start(t, "", "")
	app.Answer(http.StatusTooManyRequests, "Retry-After", "90")
	first := g.AwaitAttempt(g.Send("src", ""), 1)
	if !first.Last.RetryAfter || first.Last.NextDelay != 90*time.Second || first.Safety != event.RefusedByDestination {
		t.Fatalf("the delivery is %+v", first)
	}
	g.Await("the hold", func() bool { return !g.Scheduler.Lanes()[0].ThrottledUntil.IsZero() })
	app.Answer(http.StatusOK)
	second := g.Send("src", "")
	g.Run(time.Second, "both deliveries", func() bool { return g.Count(event.Delivered) == 2 })
	for _, id := range []event.DeliveryID{first.ID, second} {
		if waited := g.Delivery(id).Last.Start.Sub(gatewaytest.Epoch); waited < 90*time.Second {
			t.Errorf("%s went after %v", id, waited)
		}
	}
}

func TestGuaranteeTimeoutAfterSideEffect(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, pipeline(app, "timeout = '1s'", ""))
	app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-app.Ended })
	id := g.Send("src", "")
	g.Await("the side effect", func() bool { return len(app.Received()) == 1 })
	if d := g.AwaitAttempt(id, 1); d.State != event.Pending || d.Cause != "timeout" || d.Safety != event.MaybeProcessed {
		t.Fatalf("the delivery is %+v", d)
	}
	app.Answer(http.StatusOK)
	g.Reconfigure(pipeline(app, "", "")) // so that a busy machine cannot time out again
	g.Run(100*time.Millisecond, "the retry", func() bool { return g.Delivery(id).State == event.Delivered })
	keys, attempts := headerOfEach(app, "Idempotency-Key"), headerOfEach(app, "Holdfast-Attempt")
	if !slices.Equal(keys, []string{id.String(), id.String()}) || !slices.Equal(attempts, []string{"1", "2"}) {
		t.Fatalf("the attempts %v carried the keys %v", attempts, keys)
	}
}

func replayOne(t *testing.T, g *gatewaytest.Gateway, id string) {
	t.Helper()
	job, err := g.Ops.Submit(t.Context(), wire.Submission{Kind: wire.Replay, IDs: []string{id}})
	check(t, err)
	g.Await("the replay", func() bool {
		job, err = g.Ops.Job(t.Context(), job.ID)
		return err != nil || job.State.Finished()
	})
	if err != nil || job.Delivered != 1 {
		t.Fatalf("the job is %+v, %v", job, err)
	}
}

func TestGuaranteeFailingTransform(t *testing.T) {
	g, app := start(t, "", `transform = '.body.name // error("no name")'`)
	bad := g.AwaitState(g.Send("src", `{"title":"second"}`), event.Dead)
	if bad.Cause != "transform failed" || !strings.Contains(bad.Detail, "no name") || bad.Safety != event.NeverReached {
		t.Fatalf("the delivery is %+v", bad)
	}
	g.AwaitState(g.Send("src", `{"name":"first"}`), event.Delivered)

	g.Reconfigure(pipeline(app, "", `transform = '.body.name // .body.title'`))
	replayOne(t, g, bad.ID.String())
	if d := g.Delivery(bad.ID); d.State != event.Discarded || d.ReplacedBy.IsZero() || !slices.Equal(app.Bodies(), []string{"first", "second"}) {
		t.Fatalf("the destination got %q, and the dead letter is %+v", app.Bodies(), d)
	}
}

func TestGuaranteeReplayOfLastWeek(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, strings.Replace(pipeline(app, "", ""), "github", "stripe", 1))
	id := g.AwaitState(g.Send("src", ""), event.Delivered).ID
	g.Clock.Advance(8 * 24 * time.Hour)
	g.Restart()
	replayOne(t, g, id.Request.String())

	first, again := app.Received()[0], app.Received()[1]
	if string(again.Body) != string(first.Body) || again.Header.Get("Holdfast-Replay") != "true" ||
		again.Header.Get("Holdfast-Request-Id") != id.Request.String() || again.Header.Get("Idempotency-Key") == id.String() {
		t.Fatalf("the replay is %q with %v", again.Body, again.Header)
	}
	if today := g.Event("src", first.Body).Headers.Get("Stripe-Signature"); again.Header.Get("Stripe-Signature") != today || first.Header.Get("Stripe-Signature") == today {
		t.Fatalf("the replay is signed %s, and Stripe would now sign %s", again.Header.Get("Stripe-Signature"), today)
	}
}

func TestGuaranteeRetriesSpreadOut(t *testing.T) {
	const n = 500
	t.Run("by jitter", func(t *testing.T) {
		g, app := start(t, "breaker = false\nretry.schedule = ['100s']", "")
		app.Answer(http.StatusBadGateway)
		flood(t, g, n, toApp)
		g.Await("every failure", func() bool { return g.Store.DestinationTotals("app").Waiting == n })
		// They all failed at one instant. Each second from the 80th to the 120th should take a 40th of them.
		perSecond := map[time.Duration]int{}
		for r, err := range g.Store.Requests(wal.Span{}) {
			check(t, err)
			perSecond[g.Delivery(event.DeliveryID{Request: r.ID}).Due.Sub(gatewaytest.Epoch)/time.Second]++
		}
		for second, due := range perSecond {
			if second < 80 || second > 120 || due > n/15 {
				t.Errorf("%d retries are due in second %d", due, second)
			}
		}
		app.Answer(http.StatusOK)
		g.Run(time.Second, "the retries", func() bool { return g.Count(event.Delivered) == n })
	})
	t.Run("by a slow start", func(t *testing.T) {
		g, app := start(t, "", "")
		app.Answer(http.StatusBadGateway)
		flood(t, g, n, toApp)
		g.Await("the breaker", func() bool { return isDown(g) && g.Scheduler.Lanes()[0].InFlight == 0 })
		failed := len(app.Received())
		app.Answer(http.StatusOK)
		g.Clock.Advance(g.Scheduler.Lanes()[0].NextProbe.Sub(g.Clock.Now()))
		g.Await("the probe", func() bool { return !isDown(g) })
		recovered := g.Clock.Uptime()
		g.Run(10*time.Millisecond, "the backlog", func() bool {
			// Ten a second, doubling every half second, make fewer than 15 << halves in all.
			halves := int((g.Clock.Uptime() - recovered) / (500 * time.Millisecond))
			if sent := len(app.Received()) - failed; sent > 15<<min(halves, 10) {
				t.Fatalf("%d attempts within %v", sent, g.Clock.Uptime()-recovered)
			}
			return g.Count(event.Delivered) == n
		})
		if failed > 25 || len(app.Received()) != failed+n {
			t.Fatalf("%d attempts in the outage, and %d after it", failed, len(app.Received())-failed)
		}
	})
}

// answered reports, without waiting, whether the socket has anything to read.
func (s rawSender) answered() (readable bool) {
	raw, err := s.Conn.(syscall.Conn).SyscallConn()
	check(s.t, err)
	check(s.t, raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		readable = err == nil
	}))
	return readable
}
