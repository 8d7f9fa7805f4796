package brokertest

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/testkit/await"
	"holdfast/scheduler/transport"
)

// ShortTimeout is for the tests that have to wait one out.
const ShortTimeout = time.Second

// Deliver sends m until it is confirmed, as a lane would.
func Deliver(t testing.TB, to transport.Transport, m *transport.Message) {
	t.Helper()
	wait := await.Wait{Extra: 20 * time.Second} // for a client that reconnects, or a cluster that elects
	for result := to.Send(t.Context(), m); result.Failure != "" || result.Unsent; result = to.Send(t.Context(), m) {
		if !wait.Pause() {
			t.Errorf("%s was never confirmed: %+v", m.DeliveryID, result)
			return
		}
	}
}

// CheckOutages takes a transport with ShortTimeout, not yet used, through every
// way in which its path through proxy can fail. stored counts what the broker holds.
func CheckOutages(t *testing.T, to transport.Transport, proxy *Proxy, stored func() int) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	proxy.Down.Store(true)
	if result := to.Send(stopped, Message(0, 10)); !result.Unsent {
		t.Fatalf("a stopping lane got %+v", result)
	}
	if result := to.Send(t.Context(), Message(1, 10)); result.Failure == "" || result.Reached {
		t.Fatalf("with the broker down at start: %+v", result)
	}
	proxy.Down.Store(false)
	proxy.Stalled.Store(true)
	Expect(t, to.Send(t.Context(), Message(2, 10)), transport.Timeout, false)

	proxy.Stalled.Store(false)
	const size = 512 << 10
	Deliver(t, to, Message(3, size))
	baseline := stored() // more than one only if the machine was too busy for the timeout

	// More than the sockets hold, so that writes block.
	proxy.Stalled.Store(true)
	flood := make([]*transport.Message, 48)
	for i := range flood {
		flood[i] = Message(100+i, size)
	}
	reached := false
	for _, result := range SendAll(t, to, flood) {
		reached = reached || result.Reached
		if result.Failure != transport.Timeout {
			t.Fatalf("with the broker stalled: %+v", result)
		}
	}
	if !reached {
		t.Error("messages were written, yet none may have reached the broker")
	}
	proxy.Stalled.Store(false)
	Expect(t, sendPatiently(t, to, Message(4, 10)), "", false)
	if n := stored(); n <= baseline || n > baseline+patientTries {
		t.Fatalf("the broker went from %d messages to %d: attempts that had ended were published", baseline, n)
	}

	proxy.Down.Store(true)
	if result := to.Send(t.Context(), Message(5, 10)); result.Failure == "" {
		t.Fatalf("with the connection cut: %+v", result)
	}
	proxy.Down.Store(false)
	Deliver(t, to, Message(5, 10))
}

const patientTries = 10

func sendPatiently(t testing.TB, to transport.Transport, m *transport.Message) (result transport.Result) {
	for range patientTries {
		if result = to.Send(t.Context(), m); result.Failure != transport.Timeout {
			break
		}
	}
	return result
}

// CheckOversize sends bodies of tooLarge bytes among many of fits bytes, and returns how many of those were confirmed.
func CheckOversize(t *testing.T, to transport.Transport, fits, tooLarge int) (confirmed int) {
	messages := make([]*transport.Message, 200)
	for i := range messages {
		size := fits
		if i%50 == 25 {
			size = tooLarge
		}
		messages[i] = Message(tooLarge+i, size)
		rand.Read(messages[i].Body) // so that compression does not make it fit
	}
	for i, result := range SendAll(t, to, messages) {
		if len(messages[i].Body) == tooLarge {
			Expect(t, result, transport.TooLarge, false)
		} else {
			Expect(t, result, "", false)
			confirmed++
		}
	}
	return confirmed
}

// Benchmark sends b.N bodies of 2 KiB as a lane with the default concurrency does.
func Benchmark(b *testing.B, to transport.Transport) {
	var (
		next atomic.Int64
		wg   sync.WaitGroup
	)
	onDemand, _ := to.(transport.OnDemand)
	b.ReportAllocs()
	b.ResetTimer()
	for range 256 {
		wg.Go(func() {
			m := Message(0, 2048)
			for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
				m.DeliveryID = strconv.FormatInt(n, 10)
				m.EventID = m.DeliveryID
				result := to.Send(b.Context(), m)
				for onDemand != nil && result.Unsent && onDemand.Await(b.Context()) == nil {
					result = to.Send(b.Context(), m)
				}
				if result.Failure != "" || result.Unsent {
					b.Errorf("%+v", result)
					return
				}
			}
		})
	}
	wg.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}
