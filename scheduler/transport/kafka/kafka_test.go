package kafka

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	bt "holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func start(t testing.TB, options ...kfake.Opt) (*kfake.Cluster, *bt.Target) {
	cluster,
		err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(3, "hooks")}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster, bt.Destination(t, "kafka://"+cluster.ListenAddrs()[0]+"/hooks")
}

func stored(cluster *kfake.Cluster) (n int) {
	for _, partition := range cluster.PartitionInfos("hooks") {
		n += int(partition.HighWatermark)
	}
	return n
}

func read(t *testing.T, cluster *kfake.Cluster) (records []*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("hooks"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(records) < stored(cluster) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestRecords(t *testing.T) {
	cluster, dest := start(t)
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if acks := request.(*kmsg.ProduceRequest).Acks; acks != -1 {
			t.Errorf("acks = %d", acks)
		}
		return nil, nil, false
	})
	to := bt.Open(t, protocol{}, dest)
	sent := []*transport.Message{bt.Awkward(), bt.Message(1, 0), bt.Message(2, 2048)}
	sent[1].Body = nil
	for _, m := range sent {
		m.OrderKey = sent[0].OrderKey
		bt.Expect(t, to.Send(t.Context(), m), "", false)
	}
	records := read(t, cluster)
	for i, m := range sent {
		r := records[i]
		if string(r.Key) != m.OrderKey || r.Partition != records[0].Partition || r.Value == nil {
			t.Errorf("record %d is %+v", i, r)
		}
		headers := map[string][]string{}
		for _, h := range r.Headers {
			headers[h.Key] = append(headers[h.Key], string(h.Value))
		}
		got, err := envelope.FromHeaders(headers, r.Value)
		if err != nil {
			t.Fatal(err)
		}
		bt.Same(t, got, *m)
	}
}

// advertised makes a broker tell its clients to come through the proxy.
type advertised struct {
	net.Listener
	address net.Addr
}

func (a advertised) Addr() net.Addr { return a.address }

func TestOutages(t *testing.T) {
	t.Parallel()
	var proxy *bt.Proxy
	cluster, dest := start(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		proxy = bt.NewProxy(t, listener.Addr().String(), nil)
		front, err := net.ResolveTCPAddr(network, proxy.Address)
		return advertised{listener, front}, err
	}))
	dest.Timeout = bt.ShortTimeout
	bt.CheckOutages(t, bt.Open(t, protocol{}, dest), proxy, func() int { return stored(cluster) })
}

func TestOversize(t *testing.T) {
	cluster, dest := start(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "50000"}))
	to := bt.Open(t, protocol{}, dest)
	want := bt.CheckOversize(t, to, 2048, 60_000) + bt.CheckOversize(t, to, 2048, 2<<20)
	if n := stored(cluster); n != want {
		t.Errorf("the topic holds %d, want %d", n, want)
	}
}

func TestTopicWithARaisedLimit(t *testing.T) {
	_, dest := start(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8000000"}))
	bt.Expect(t, bt.Open(t, protocol{}, dest).Send(t.Context(), bt.Message(1, 5<<20)), "", false)
}

func TestNoTopic(t *testing.T) {
	_, dest := start(t)
	dest.URL.URL.Path = "/" + bt.Password
	bt.Expect(t, bt.Open(t, protocol{}, dest).Send(t.Context(), bt.Message(1, 1)), transport.Unavailable, false)
}

func TestConfiguredBrokerMayLeave(t *testing.T) {
	cluster, dest := start(t, kfake.NumBrokers(3))
	to := bt.Open(t, protocol{}, dest)
	bt.Expect(t, to.Send(t.Context(), bt.Message(1, 1)), "", false)
	if err := cluster.RemoveNode(0); err != nil {
		t.Fatal(err)
	}
	to.Close() // as after an outage
	bt.Deliver(t, to, bt.Message(2, 1))
}

func TestTLSAndCredentials(t *testing.T) {
	serverTLS, clientTLS := bt.Certificates()
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		_, dest := start(t, kfake.TLS(serverTLS), kfake.EnableSASL(),
			kfake.Superuser(strings.ToUpper(mechanism), "edge", bt.Password))
		send := func(password string, with *tls.Config) transport.Result {
			dest := bt.Destination(t, "kafka://edge:"+password+"@"+dest.URL.URL.Host+"/hooks")
			dest.ClientTLS = with
			return bt.Open(t, protocol{mechanism}, dest).Send(t.Context(), bt.Message(1, 1))
		}
		bt.Expect(t, send(bt.Password, clientTLS), "", false)
		bt.Expect(t, send(bt.Password, &tls.Config{}), transport.TLS, false)
		if got := send(bt.Password+"x", clientTLS); got.Failure == "" || got.Reached ||
			strings.Contains(got.Detail, bt.Password) {
			t.Errorf("%s with a wrong password: %+v", mechanism, got)
		}
	}
}

func BenchmarkPublish(b *testing.B) {
	_, dest := start(b)
	bt.Benchmark(b, bt.Open(b, protocol{}, dest))
}
