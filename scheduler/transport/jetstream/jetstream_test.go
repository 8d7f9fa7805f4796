package jetstream

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/config"
	"holdfast/internal/testkit/await"
	bt "holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/testkit/natstest"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func streamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks.>"}, AllowRollup: true}
}

func destination(t testing.TB, authority string) *bt.Target {
	return bt.Destination(t, "nats://"+authority+"/hooks.in")
}

func start(t testing.TB) (address string, stream jetstream.Stream, to transport.Transport) {
	s := natstest.Start(t)
	address = s.Addr().String()
	return address, natstest.CreateStream(t, s, streamConfig()), bt.Open(t, protocol{}, destination(t, address))
}

func stored(t testing.TB, stream jetstream.Stream) int {
	t.Helper()
	info, err := stream.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return int(info.State.Msgs)
}

func consumer(t testing.TB, address string) *Consumer {
	c := NewConsumer(&config.Pull{Server: destination(t, address).Server, Consumer: "inside"})
	t.Cleanup(c.Close)
	return c
}

func fetch(t *testing.T, c *Consumer, n int, answers ...envelope.Answer) (all []envelope.Delivery) {
	t.Helper()
	for len(all) < n {
		batch, err := c.Fetch(t.Context(), answers)
		if err != nil || len(batch) == 0 {
			t.Fatalf("after %d of %d: %v", len(all), n, err)
		}
		all, answers = append(all, batch...), nil
	}
	return all
}

func TestRequestSurvivesTheStream(t *testing.T) {
	address, _, to := start(t)
	empty := bt.Awkward() // with its Status header, it looks like the server's own signal
	empty.DeliveryID, empty.Body = "empty", nil
	sent := []*transport.Message{bt.Message(1, 2048), bt.Awkward(), empty}
	for _, m := range sent {
		bt.Expect(t, to.Send(t.Context(), m), "", false)
	}
	for i, d := range fetch(t, consumer(t, address), len(sent)) {
		bt.Same(t, d.Envelope, *sent[i])
	}
}

func TestStreamDropsOnlyRepeatsOfAnEvent(t *testing.T) {
	_, stream, to := start(t)
	for i, step := range []struct {
		change func(*transport.Message)
		total  int
	}{
		{func(*transport.Message) {}, 1},
		{func(*transport.Message) {}, 1}, // as from another node
		{func(m *transport.Message) { m.Connection = "other" }, 2},
		{func(m *transport.Message) { m.Source = "other" }, 3},
		{func(m *transport.Message) { m.Replay = true }, 4},
		{func(m *transport.Message) { m.EventDigest = 0 }, 5},
		{func(m *transport.Message) { m.EventDigest = 0 }, 6},
		{func(m *transport.Message) { m.EventID = "evt " }, 7},
		{func(m *transport.Message) { m.EventID = "evt " }, 7},
		{func(m *transport.Message) { m.EventID, m.EventDigest = "evt\r\nNats-Rollup: all", 2 }, 8},
		{func(m *transport.Message) { m.EventDigest = 3 }, 9},
	} {
		m := bt.Message(i, 1)
		m.EventID, m.EventDigest = "evt", 1
		step.change(m)
		bt.Expect(t, to.Send(t.Context(), m), "", false)
		if n := stored(t, stream); n != step.total {
			t.Fatalf("step %d: the stream holds %d, want %d", i, n, step.total)
		}
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	address, stream, _ := start(t)
	proxy := bt.NewProxy(t, address, nil)
	dest := destination(t, proxy.Address)
	dest.Timeout = bt.ShortTimeout
	bt.CheckOutages(t, bt.Open(t, protocol{}, dest), proxy, func() int { return stored(t, stream) })
}

func TestOversize(t *testing.T) {
	s := natstest.Start(t)
	limited := streamConfig()
	limited.MaxMsgSize = 100_000
	stream := natstest.CreateStream(t, s, limited)
	to := bt.Open(t, protocol{}, destination(t, s.Addr().String()))
	want := bt.CheckOversize(t, to, 2048, 200_000) + bt.CheckOversize(t, to, 2048, 2<<20)
	if n := stored(t, stream); n != want {
		t.Errorf("the stream holds %d, want %d", n, want)
	}
}

func TestNoStream(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	to := bt.Open(t, protocol{}, destination(t, s.Addr().String()))
	bt.Expect(t, to.Send(t.Context(), bt.Message(1, 1)), transport.Unavailable, false)
	c := consumer(t, s.Addr().String())
	if _, err := c.Fetch(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "no stream") {
		t.Errorf("fetching: %v", err)
	}
	natstest.CreateStream(t, s, streamConfig())
	bt.Expect(t, to.Send(t.Context(), bt.Message(1, 1)), "", false)
	fetch(t, c, 1)
}

func TestCredentials(t *testing.T) {
	s := natstest.Start(t, func(o *server.Options) {
		denied := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{">"}}}
		o.Users = []*server.User{{Username: "edge", Password: bt.Password},
			{Username: "reader", Password: bt.Password, Permissions: denied}}
	})
	natstest.CreateStream(t, s, streamConfig(), nats.UserInfo("edge", bt.Password))
	byToken := natstest.Start(t, func(o *server.Options) { o.Authorization = bt.Password })
	natstest.CreateStream(t, byToken, streamConfig(), nats.Token(bt.Password))
	send := func(user string, at net.Addr) transport.Result {
		return bt.Open(t, protocol{}, destination(t, user+"@"+at.String())).Send(t.Context(), bt.Message(1, 1))
	}
	bt.Expect(t, send("edge:"+bt.Password, s.Addr()), "", false)
	bt.Expect(t, send(bt.Password, byToken.Addr()), "", false)
	bt.Expect(t, send("other:"+bt.Password, s.Addr()), transport.Unavailable, false)
	bt.Expect(t, send(bt.Password+"x", byToken.Addr()), transport.Unavailable, false)
	bt.Expect(t, send("reader:"+bt.Password, s.Addr()), transport.Unavailable, true)
}

func TestTLS(t *testing.T) {
	serverTLS, clientTLS := bt.Certificates()
	s := natstest.Start(t, func(o *server.Options) { o.TLSConfig, o.TLSTimeout = serverTLS, 60 })
	natstest.CreateStream(t, s, streamConfig())
	send := func(at net.Addr, with *tls.Config) transport.Result {
		dest := destination(t, at.String())
		dest.ClientTLS = with
		return bt.Open(t, protocol{}, dest).Send(t.Context(), bt.Message(1, 1))
	}
	bt.Expect(t, send(s.Addr(), clientTLS), "", false)
	bt.Expect(t, send(s.Addr(), &tls.Config{}), transport.TLS, false)
	bt.Expect(t, send(natstest.Start(t).Addr(), clientTLS), transport.TLS, false)
}

func TestTwoNodesOutliveTheirServer(t *testing.T) {
	t.Parallel()
	servers := natstest.StartCluster(t)
	replicated := streamConfig()
	replicated.Replicas = 3
	stream := natstest.CreateStream(t, servers[1], replicated)
	dest := destination(t, servers[0].Addr().String())
	dest.Timeout = 2 * time.Second
	nodes := []transport.Transport{bt.Open(t, protocol{}, dest), bt.Open(t, protocol{}, dest)}
	const events = 200
	var wg sync.WaitGroup
	for i := range events {
		if i == events/2 {
			wg.Wait()
			wg.Go(func() { natstest.Stop(servers[0]) })
		}
		for n, node := range nodes {
			m := bt.Message(i, 2048)
			m.DeliveryID += string(rune('a' + n))
			m.EventDigest = 1
			wg.Go(func() { bt.Deliver(t, node, m) })
		}
	}
	wg.Wait()
	for _, node := range nodes {
		bt.Deliver(t, node, bt.Message(events, 1))
	}
	if n := stored(t, stream); n != events+1 {
		t.Errorf("the stream holds %d, want %d", n, events+1)
	}
}

func TestConsumerAnswers(t *testing.T) {
	address, stream, to := start(t)
	for i := range 3 {
		bt.Expect(t, to.Send(t.Context(), bt.Message(i, 1)), "", false)
	}
	stranger, err := nats.Connect(address)
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	if _, err := stranger.Request("hooks.in", []byte("not an envelope"), time.Minute); err != nil {
		t.Fatal(err)
	}
	c := consumer(t, address)
	got := fetch(t, c, 4)
	if got[3].Unreadable == nil {
		t.Errorf("a stranger's message reads %+v", got[3])
	}
	again := fetch(t, c, 1,
		envelope.Answer{Lease: got[0].Lease, Outcome: envelope.Ack},
		envelope.Answer{Lease: got[1].Lease, Outcome: envelope.Refuse, Reason: "bad\r\nsignature"},
		envelope.Answer{Lease: got[3].Lease, Outcome: envelope.Refuse},
		envelope.Answer{Lease: got[2].Lease, Outcome: envelope.Decline, Delay: time.Millisecond})
	if len(again) != 1 || again[0].DeliveryID != "dlv2" {
		t.Fatalf("came again: %+v", again)
	}
	c.Close() // a lease outlives its connection
	if err := c.Reply(t.Context(), []envelope.Answer{{Lease: again[0].Lease, Outcome: envelope.Ack}}); err != nil {
		t.Fatal(err)
	}
	await.Until(t, "every message to be acknowledged", func() bool {
		durable, err := stream.Consumer(t.Context(), "inside")
		if err != nil {
			t.Fatal(err)
		}
		return durable.CachedInfo().NumAckPending == 0
	})
}

func TestConsumerBatchesAreBounded(t *testing.T) {
	address, _, to := start(t)
	for i := range 12 {
		bt.Expect(t, to.Send(t.Context(), bt.Message(i, 900<<10)), "", false)
	}
	c := consumer(t, address)
	first := fetch(t, c, 1)
	if len(first) > 5 {
		t.Errorf("one batch holds %d bodies of 900 KiB", len(first))
	}
	fetch(t, c, 12-len(first))
}

func TestConsumerWaitsAndRecovers(t *testing.T) {
	address, stream, to := start(t)
	c := consumer(t, address)
	c.wait = 10 * time.Millisecond
	if batch, err := c.Fetch(t.Context(), nil); err != nil || len(batch) != 0 {
		t.Fatalf("an idle stream gave %v, %v", batch, err)
	}
	c.wait = fetchWait
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.Fetch(brief, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a cancelled fetch gave %v", err)
	}
	if err := stream.DeleteConsumer(t.Context(), "inside"); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Fetch(t.Context(), nil); err == nil {
		t.Fatal("no error without the consumer")
	}
	bt.Expect(t, to.Send(t.Context(), bt.Message(1, 1)), "", false)
	fetch(t, c, 1)
}

func TestConsumerThatCouldLoseMessagesIsRefused(t *testing.T) {
	address, stream, _ := start(t)
	if _, err := stream.CreateConsumer(t.Context(),
		jetstream.ConsumerConfig{Durable: "inside", AckPolicy: jetstream.AckAllPolicy}); err != nil {
		t.Fatal(err)
	}
	if _, err := consumer(t, address).Fetch(t.Context(), nil); err == nil ||
		!strings.Contains(err.Error(), "explicit") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPublish(b *testing.B) {
	_, _, to := start(b)
	bt.Benchmark(b, to)
}
