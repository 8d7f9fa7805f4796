package rabbitmq

import (
	"crypto/rand"
	"crypto/tls"
	"net/url"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// queue is a fresh queue on the broker that .ci/rabbitmq.sh starts.
type queue struct {
	t       testing.TB
	name    string
	url     string
	channel *amqp.Channel
}

func newQueue(t testing.TB, arguments amqp.Table) *queue {
	q := &queue{t: t, name: "test-" + rand.Text(), url: os.Getenv("HOLDFAST_TEST_AMQP_URL")}
	if q.url == "" {
		const advice = "HOLDFAST_TEST_AMQP_URL is not set; in bash, run: source .ci/rabbitmq.sh && start_rabbitmq"
		if os.Getenv("CI") == "true" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	conn, err := amqp.Dial(q.url)
	q.must(err)
	t.Cleanup(func() { conn.Close() })
	q.channel, err = conn.Channel()
	q.must(err)
	_, err = q.channel.QueueDeclare(q.name, true, false, false, false, arguments)
	q.must(err)
	t.Cleanup(func() {
		_, err := q.channel.QueueDelete(q.name, false, false, false)
		q.must(err)
	})
	return q
}

func (q *queue) must(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(err)
	}
}

func (q *queue) destination() *bt.Target {
	return bt.Destination(q.t, q.url+"?queue="+q.name)
}

func (q *queue) stored() int {
	state, err := q.channel.QueueDeclarePassive(q.name, true, false, false, false, nil)
	q.must(err)
	return state.Messages
}

func TestMessages(t *testing.T) {
	q := newQueue(t, nil)
	to := bt.Open(t, protocol{}, q.destination())
	for _, m := range []*transport.Message{bt.Awkward(), bt.Message(1, 0), bt.Message(2, 300<<10)} {
		bt.Expect(t, to.Send(t.Context(), m), "", false)
		d, found, err := q.channel.Get(q.name, true)
		if !found || d.DeliveryMode != amqp.Persistent || d.MessageId != m.DeliveryID ||
			d.ContentType != m.Headers.Get("Content-Type") {
			t.Fatalf("got %+v, %v", d, err)
		}
		headers := map[string][]string{}
		for name, value := range d.Headers {
			values, repeated := value.([]any)
			if !repeated {
				values = []any{value}
			}
			for _, v := range values {
				headers[name] = append(headers[name], v.(string))
			}
		}
		got, err := envelope.FromHeaders(headers, d.Body)
		q.must(err)
		bt.Same(t, got, *m)
	}
}

func TestSenderCannotChooseQueues(t *testing.T) {
	q, other := newQueue(t, nil), newQueue(t, nil)
	m := bt.Message(1, 1)
	m.Headers = webhook.Headers{{Name: "CC", Value: other.name}, {Name: "CC", Value: other.name}}
	bt.Expect(t, bt.Open(t, protocol{}, q.destination()).Send(t.Context(), m), "", false)
	if n := other.stored(); n != 0 {
		t.Errorf("the other queue holds %d", n)
	}
}

func TestOnlyARoutedMessageIsDelivered(t *testing.T) {
	q := newQueue(t, nil)
	to := bt.Open(t, protocol{}, bt.Destination(t, q.url+"?routing_key="+bt.Password+"&exchange="+q.name))
	messages := make([]*transport.Message, 100)
	for i := range messages {
		messages[i] = bt.Message(i, 10)
	}
	expectAll := func(failure transport.Failure) {
		t.Helper()
		for _, result := range bt.SendAll(t, to, messages) {
			bt.Expect(t, result, failure, false)
		}
	}
	expectAll(transport.Unavailable)
	q.must(q.channel.ExchangeDeclare(q.name, "direct", false, false, false, false, nil))
	expectAll(transport.Unavailable)
	q.must(q.channel.QueueBind(q.name, bt.Password, q.name, false, nil))
	expectAll("")
	q.must(q.channel.QueueUnbind(q.name, bt.Password, q.name, nil))
	expectAll(transport.Unavailable)
	q.must(q.channel.ExchangeDelete(q.name, false, false))
	bt.Expect(t, to.Send(t.Context(), messages[0]), transport.Unavailable, true)
	if n := q.stored(); n != len(messages) {
		t.Errorf("the queue holds %d", n)
	}
}

func TestFullQueue(t *testing.T) {
	q := newQueue(t, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	to := bt.Open(t, protocol{}, q.destination())
	bt.Expect(t, to.Send(t.Context(), bt.Message(1, 1)), "", false)
	bt.Expect(t, to.Send(t.Context(), bt.Message(2, 1)), transport.Unavailable, true)
}

func TestOversize(t *testing.T) {
	q := newQueue(t, nil)
	to := bt.Open(t, protocol{}, q.destination())
	want := bt.CheckOversize(t, to, 2048, 2<<20) + bt.CheckOversize(t, to, 2048, 1<<20+1)
	if n := q.stored(); n != want {
		t.Errorf("the queue holds %d, want %d", n, want)
	}
	m := bt.Message(1, 1)
	m.Headers.Set("Long", strings.Repeat("\xff", 60<<10))
	bt.Expect(t, to.Send(t.Context(), m), transport.TooLarge, false)
}

func TestOutages(t *testing.T) {
	q := newQueue(t, nil)
	dest := q.destination()
	proxy := bt.NewProxy(t, dest.URL.URL.Host, nil)
	dest.URL.URL.Host, dest.Timeout = proxy.Address, bt.ShortTimeout
	bt.CheckOutages(t, bt.Open(t, protocol{}, dest), proxy, q.stored)
}

func TestTLSAndCredentials(t *testing.T) {
	q := newQueue(t, nil)
	serverTLS, clientTLS := bt.Certificates()
	proxy := bt.NewProxy(t, q.destination().URL.URL.Host, serverTLS)
	send := func(with *tls.Config, change func(*url.URL)) transport.Result {
		dest := q.destination()
		dest.URL.URL.Scheme, dest.URL.URL.Host, dest.ClientTLS = "amqps", proxy.Address, with
		change(dest.URL.URL)
		return bt.Open(t, protocol{}, dest).Send(t.Context(), bt.Message(1, 1))
	}
	bt.Expect(t, send(clientTLS, func(*url.URL) {}), "", false)
	bt.Expect(t, send(nil, func(*url.URL) {}), transport.TLS, false)
	bt.Expect(t, send(clientTLS, func(u *url.URL) { u.User = url.UserPassword("guest", bt.Password) }),
		transport.Unavailable, false)
	bt.Expect(t, send(clientTLS, func(u *url.URL) { u.Path = "/" + bt.Password }), transport.Unavailable, false)
}

func BenchmarkPublish(b *testing.B) {
	bt.Benchmark(b, bt.Open(b, protocol{}, newQueue(b, nil).destination()))
}
