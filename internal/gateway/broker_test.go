package gateway_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"holdfast/internal/event"
	"holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/natstest"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

func startStream(t *testing.T) (url string, stream jetstream.Stream) {
	s := natstest.Start(t)
	return s.ClientURL() + "/hooks", natstest.CreateStream(t, s, jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks"}})
}

// streamBodies asks again while the cluster is choosing a leader.
func streamBodies(t *testing.T, g *gatewaytest.Gateway, stream jetstream.Stream) (bodies []string) {
	g.Await("the stream to be read", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		info, err := stream.Info(ctx)
		for err == nil && uint64(len(bodies)) < info.State.LastSeq {
			var msg *jetstream.RawStreamMsg
			if msg, err = stream.GetMsg(ctx, uint64(len(bodies)+1)); err == nil {
				bodies = append(bodies, string(msg.Data))
			}
		}
		return err == nil
	})
	return bodies
}

func TestTwoEdgesLeaveEachEventOnceInACluster(t *testing.T) {
	slow(t)
	t.Parallel()
	servers := natstest.StartCluster(t)
	settings := jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks"}, Replicas: 3, Duplicates: time.Hour}
	leader := natstest.CreateStream(t, servers[0], settings).CachedInfo().Cluster.Leader
	doomed := slices.IndexFunc(servers, func(s *server.Server) bool { return s.Name() == leader })
	survivor := servers[(doomed+1)%3]
	stream := natstest.CreateStream(t, survivor, settings)
	// One edge loses the server that it was told of, and both lose the stream's leader.
	const source = stripeSource + "tolerance = '24h'" // the clocks race ahead of the senders
	a := gatewaytest.Start(t, node(source, urlKey(servers[doomed].ClientURL()+"/hooks")+"timeout = '3s'", ""))
	b := gatewaytest.Start(t, node(source, urlKey(survivor.ClientURL()+"/hooks")+"timeout = '3s'", ""))

	a.Extra = time.Minute
	events := numberedEvents(a, 1000)
	var sending sync.WaitGroup
	toBoth := func(events []*webhook.Request) {
		sending.Go(func() { postAll(t, a.IngestURL, events) })
		sending.Go(func() { postAll(t, b.IngestURL, events) })
	}
	toBoth(events[:500])
	runAll(10*time.Millisecond, "a start", func() bool { return a.Count(event.Delivered) > 100 }, a, b)
	natstest.Stop(servers[doomed])
	toBoth(events[500:])
	sending.Wait()
	runAll(200*time.Millisecond, "both edges to empty", func() bool { return a.Count(event.Delivered)+b.Count(event.Delivered) == 2*len(events) }, a, b)
	expectEachOnce(t, "the stream", streamBodies(t, a, stream), events)
}

func TestDeliveryNodesShareAStream(t *testing.T) {
	url, stream := startStream(t)
	edge, app := gatewaytest.Start(t, node(stripeSource, urlKey(url), "")), gatewaytest.NewApp(t)
	text := node(stripeSource+"max_body = '1KB'\npull.url = '"+url+"'", urlKey(app.URL), "")
	a, b := gatewaytest.Start(t, text), gatewaytest.Start(t, text)
	a.Extra = time.Minute // the broker hands a message over again on the real clock
	conn, err := nats.Connect(strings.TrimSuffix(url, "/hooks"), nats.Timeout(time.Minute))
	check(t, err)
	defer conn.Close()
	_, err = conn.Request("hooks", []byte("not from a Holdfast"), time.Minute)
	check(t, err)
	edge.Send("src", fmt.Sprintf(`{"id":"large","text":"%2000s"}`, ""))
	events := numberedEvents(edge, 300)
	postAll(t, edge.IngestURL, events)

	runAll(10*time.Millisecond, "every message to be answered", func() bool {
		consumer, err := stream.Consumer(t.Context(), "holdfast-src")
		return err == nil && consumer.CachedInfo().AckFloor.Stream == uint64(len(events)+2) && a.Count(event.Delivered)+b.Count(event.Delivered) == len(events)
	}, a, b)
	expectEachOnce(t, "the application", app.Bodies(), events)
	if n := requestsIn(a).Rejected + requestsIn(b).Rejected; n != 1 {
		t.Errorf("%d requests were rejected, want the one over max_body", n)
	}
}

// publishesThroughAnOutage starts a gateway while its broker, which takes about 1 MB, cannot be reached.
func publishesThroughAnOutage(t *testing.T, brokerURL string, read func(g *gatewaytest.Gateway, n int) []string) {
	u, err := url.Parse(brokerURL)
	check(t, err)
	link := brokertest.NewProxy(t, u.Host, nil)
	link.Down.Store(true)
	u.Host = link.Address
	g := gatewaytest.Start(t, node(stripeSource, urlKey(u.String()), ""))
	g.Extra = time.Minute // clients reconnect on the real clock
	events := numberedEvents(g, 50)
	postAll(t, g.IngestURL, events)
	g.Await("a failure", func() bool { return g.Scheduler.Lanes()[0].Failing > 0 })
	if g.Count(event.Pending) != len(events) {
		t.Fatalf("with the broker down: %v", g.Store.Totals())
	}

	link.Down.Store(false)
	g.Run(100*time.Millisecond, "the backlog to go", func() bool { return g.Count(event.Delivered) == len(events) })
	g.Clock.Advance(time.Minute) // past the slow start, which would pace what follows by a clock that stands still
	var large strings.Builder    // that does not compress
	for large.Len() < 3<<20 {
		large.WriteString(rand.Text())
	}
	if d := g.AwaitState(g.Send("src", `{"id":"large","text":"`+large.String()+`"}`), event.Dead); d.Cause != string(transport.TooLarge) {
		t.Errorf("an oversized message died of %q", d.Cause)
	}
	events = append(events, g.Event("src", nil))
	g.AwaitState(g.Post(events[len(events)-1]), event.Delivered)
	expectEachOnce(t, "the broker", read(g, len(events)), events)
}

func TestJetStreamDestination(t *testing.T) {
	url, stream := startStream(t)
	publishesThroughAnOutage(t, url, func(g *gatewaytest.Gateway, _ int) []string { return streamBodies(t, g, stream) })
}

func TestKafkaDestination(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "hooks"))
	check(t, err)
	t.Cleanup(cluster.Close)
	publishesThroughAnOutage(t, "kafka://"+cluster.ListenAddrs()[0]+"/hooks", func(_ *gatewaytest.Gateway, n int) (bodies []string) {
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("hooks"))
		check(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for len(bodies) < n {
			fetches := client.PollFetches(ctx)
			check(t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { bodies = append(bodies, string(r.Value)) })
		}
		return bodies
	})
}

func TestRabbitMQDestination(t *testing.T) {
	url := os.Getenv("HOLDFAST_TEST_AMQP_URL")
	if url == "" && os.Getenv("CI") != "true" {
		t.Skip("HOLDFAST_TEST_AMQP_URL is not set; in bash, run: source .ci/rabbitmq.sh && start_rabbitmq")
	}
	if url == "" {
		t.Fatal("HOLDFAST_TEST_AMQP_URL is not set")
	}
	conn, err := amqp.Dial(url)
	check(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	check(t, err)
	queue, err := channel.QueueDeclare("test-"+rand.Text(), false, false, true, false, nil)
	check(t, err)
	publishesThroughAnOutage(t, url+"?queue="+queue.Name, func(*gatewaytest.Gateway, int) (bodies []string) {
		for {
			d, found, err := channel.Get(queue.Name, true)
			if check(t, err); !found {
				return bodies
			}
			bodies = append(bodies, string(d.Body))
		}
	})
}
