package pull

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/testkit/await"
	bt "holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const leaseTime = 30 * time.Second

// edge is a queue behind a listener like the ingest one.
type edge struct {
	*Queue
	t       testing.TB
	fake    *clock.Fake
	address string
}

func newEdge(t testing.TB) *edge {
	fake := clock.NewFake(time.Unix(1_700_000_000, 0))
	e := serve(t, fake, nil)
	e.fake = fake
	return e
}

func serve(t testing.TB, clk clock.Clock, serverTLS *tls.Config) *edge {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if serverTLS != nil {
		listener = tls.NewListener(listener, serverTLS)
	}
	q := newQueue(bt.Password, leaseTime, clk)
	server := &fasthttp.Server{CloseOnShutdown: true, Handler: func(ctx *fasthttp.RequestCtx) {
		q.Serve(ctx, strings.TrimPrefix(strings.TrimPrefix(string(ctx.Path()), "/pull/home"), "/"))
	}}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		q.Close()
		listener.Close()
	})
	return &edge{Queue: q, t: t, address: listener.Addr().String()}
}

func (e *edge) url() string { return "http://" + e.address + "/pull/home" }

func newClient(t testing.TB, url string, clientTLS *tls.Config) *Client {
	server := config.Server{URL: bt.Destination(t, url).URL, ClientTLS: clientTLS}
	c := NewClient(&config.Pull{Server: server, Token: bt.Password}, 5<<20, clock.System{})
	t.Cleanup(c.Close)
	return c
}

type reply struct {
	status int
	closed bool
	gjson.Result
}

func (e *edge) request(method, rest, authorization string, body io.Reader) reply {
	request, _ := http.NewRequestWithContext(e.t.Context(), method, e.url()+rest, body)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		e.t.Error(err)
		return reply{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || !gjson.ValidBytes(text) {
		e.t.Errorf("reply %.200q: %v", text, err)
	}
	return reply{response.StatusCode, response.Close, gjson.ParseBytes(text)}
}

func (e *edge) post(rest, body string) reply {
	return e.request("POST", rest, "Bearer "+bt.Password, strings.NewReader(body))
}

func later[T any](call func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- call() }()
	return done
}

// poll returns once the poll is open.
func (e *edge) poll(query, body string) <-chan reply {
	done := later(func() reply { return e.post(query, body) })
	if err := e.Await(e.t.Context()); err != nil {
		e.t.Fatal(err)
	}
	return done
}

// offer sends m as a lane does.
func (e *edge) offer(m *transport.Message) <-chan transport.Result {
	return later(func() transport.Result {
		for e.Await(e.t.Context()) == nil {
			if result := e.Send(e.t.Context(), m); !result.Unsent {
				return result
			}
		}
		return transport.Result{Unsent: true}
	})
}

func (e *edge) leaseOne() (lease string, result <-chan transport.Result) {
	result = e.offer(bt.Message(1, 10))
	return e.post("", "").Get("deliveries.0.lease").Raw, result
}

func (e *edge) awaitNoPoll() {
	await.Until(e.t, "the poll to close", func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.openPolls == 0
	})
}

func TestAnswers(t *testing.T) {
	e := newEdge(t)
	for body, want := range map[string]transport.Result{
		`{"ack":[LEASE]}`:               {},
		`{"decline":[{"lease":LEASE}]}`: {Failure: transport.Declined},
		`{"decline":[{"lease":LEASE,"delay":1.5,"reason":"busy"}]}`: {Failure: transport.Declined, Detail: "busy",
			RetryAfter: 1500 * time.Millisecond},
		`{"refuse":[{"lease":LEASE,"reason":"a\n\u001b` + strings.Repeat("é", 999) +
			`"}]}`: {Failure: transport.Refused, Detail: "a  " + strings.Repeat("é", 197)},
	} {
		lease, result := e.leaseOne()
		body = strings.Replace(body, "LEASE", lease, 1)
		if r := e.post("/settle", body); r.Get("expired").Raw != "[]" || r.closed {
			t.Fatalf("%s: %+v", body, r)
		}
		if got := <-result; got.Failure != want.Failure || got.Detail != want.Detail ||
			got.RetryAfter != want.RetryAfter || got.Unsent {
			t.Errorf("%s: %+v", body, got)
		}
		if r := e.post("/settle", body); r.Get("expired.0").Raw != lease {
			t.Errorf("a second answer: %+v", r)
		}
	}
}

func TestLeaseExpires(t *testing.T) {
	e := newEdge(t)
	lease, result := e.leaseOne()
	e.fake.Advance(leaseTime)
	bt.Expect(t, <-result, transport.LeaseExpired, true)

	next, result := e.leaseOne()
	e.fake.Advance(leaseTime - 1)
	poll := e.poll("?wait=5", `{"ack":[`+lease+`,`+next+`]}`)
	bt.Expect(t, <-result, "", false)
	e.fake.Advance(5 * time.Second)
	if r := <-poll; r.Get("deliveries").Raw != "[]" || r.Get("expired").Raw != "["+lease+"]" {
		t.Errorf("got %+v", r)
	}
}

func TestNobodyAsking(t *testing.T) {
	e := newEdge(t)
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	e.request("POST", "", "Bearer wrong", nil)
	if !e.Send(t.Context(), bt.Message(1, 1)).Unsent || e.Await(brief) == nil || !e.LastContact().IsZero() {
		t.Fatal("the queue believes in a consumer")
	}
	poll := e.poll("", "")
	e.fake.Advance(time.Second)
	if !e.LastContact().Equal(e.fake.Now()) || !e.Send(brief, bt.Message(1, 1)).Unsent {
		t.Error("an open poll is contact, and a stopping lane sends nothing")
	}
	e.fake.Advance(defaultWait)
	<-poll
	left := e.fake.Now()
	if e.fake.Advance(time.Hour); !e.LastContact().Equal(left) {
		t.Errorf("last contact is %s, want %s", e.LastContact(), left)
	}
}

func TestBatchesAreBounded(t *testing.T) {
	for _, c := range []struct{ size, most int }{{10, 7}, {300 << 10, 2}, {batchBytes, 1}} {
		e := newEdge(t)
		const total = 16
		for i := range total {
			e.offer(bt.Message(i, c.size))
		}
		seen, largest := map[string]bool{}, 0
		for len(seen) < total {
			ids := e.post("?max=7", "").Get("deliveries.#.delivery_id").Array()
			largest = max(largest, len(ids))
			for _, id := range ids {
				if seen[id.Str] {
					t.Fatalf("%s was leased twice", id.Str)
				}
				seen[id.Str] = true
			}
		}
		if largest > c.most || c.size == 10 && largest < 2 {
			t.Errorf("bodies of %d bytes: the largest batch held %d", c.size, largest)
		}
		e.fake.Advance(leaseTime)
	}
}

func TestDrain(t *testing.T) {
	e := newEdge(t)
	lease, answered := e.leaseOne()
	_, forgotten := e.leaseOne()
	poll := e.poll("", "")
	e.Drain()
	if r := <-poll; r.status != 200 || !e.Send(t.Context(), bt.Message(1, 1)).Unsent {
		t.Errorf("the open poll got %+v", r)
	}
	if r := e.post("", `{"ack":[`+lease+`]}`); r.status != 503 {
		t.Errorf("a new poll got %+v", r)
	}
	bt.Expect(t, <-answered, "", false)
	e.fake.Advance(drainGrace)
	bt.Expect(t, <-forgotten, transport.LeaseExpired, true)
}

func TestBadRequests(t *testing.T) {
	e := newEdge(t)
	lease, result := e.leaseOne()
	ack, token := `{"ack":[`+lease+`]}`, "Bearer "+bt.Password
	for _, c := range []struct {
		method, rest, authorization, body string
		status                            int
	}{
		{"POST", "/settle", "", ack, 401},
		{"POST", "/settle", "Bearer ", ack, 401},
		{"POST", "/settle", token + "x", ack, 401},
		{"POST", "/settle", "Basic " + bt.Password, ack, 401},
		{"POST", "/other", token, ack, 404},
		{"GET", "", token, "", 405},
		{"POST", "?max=0", token, ack, 400},
		{"POST", "?max=1001", token, ack, 400},
		{"POST", "?wait=NaN", token, ack, 400},
		{"POST", "?wait=30s", token, ack, 400},
		{"POST", "?max_body=-1", token, ack, 400},
		{"POST", "?limit=1", token, ack, 400},
		{"POST", "/settle", token, ack + ack, 400},
		{"POST", "/settle", token, `{"acks":[` + lease + `]}`, 400},
		{"POST", "/settle", token, `{"decline":[{"lease":` + lease + `,"delay":1e30}]}`, 400},
	} {
		if r := e.request(c.method, c.rest, c.authorization, strings.NewReader(c.body)); r.status != c.status ||
			!r.closed || r.Get("error").Str == "" {
			t.Errorf("%+v: %+v", c, r)
		}
	}
	e.fake.Advance(leaseTime)
	bt.Expect(t, <-result, transport.LeaseExpired, true)
}

func TestClientRelays(t *testing.T) {
	serverTLS, clientTLS := bt.Certificates()
	e := serve(t, clock.NewFake(time.Now()), serverTLS)
	c := newClient(t, "https://"+e.address+"/pull/home/", clientTLS)
	tooLarge := e.offer(bt.Message(1, 5<<20+1))
	for _, step := range []struct {
		m       *transport.Message
		outcome envelope.Outcome
		failure transport.Failure
	}{
		{bt.Awkward(), envelope.Ack, ""},
		{bt.Message(2, 5<<20), envelope.Decline, transport.Declined},
		{bt.Message(3, 0), envelope.Refuse, transport.Refused},
	} {
		fetched := later(func() []envelope.Delivery {
			batch, err := c.Fetch(t.Context(), nil)
			if err != nil {
				t.Error(err)
			}
			return batch
		})
		if step.outcome == envelope.Ack {
			bt.Expect(t, <-tooLarge, transport.TooLarge, false)
		}
		result := e.offer(step.m)
		batch := <-fetched
		if len(batch) != 1 || len(c.idle) != 1 {
			t.Fatalf("%d deliveries and %d connections", len(batch), len(c.idle))
		}
		bt.Same(t, batch[0].Envelope, *step.m)
		if step.outcome == envelope.Refuse {
			c.idle[0].conn.Close() // as a proxy does to an idle connection
		}
		if err := c.Reply(t.Context(), []envelope.Answer{{Lease: batch[0].Lease, Outcome: step.outcome}}); err != nil {
			t.Fatal(err)
		}
		bt.Expect(t, <-result, step.failure, false)
	}
}

func TestConsumerThatLeftIsNotLeasedTo(t *testing.T) {
	serverTLS, clientTLS := bt.Certificates()
	for scheme, with := range map[string]*tls.Config{"http": nil, "https": serverTLS} {
		e := serve(t, clock.NewFake(time.Now()), with)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_ = e.Await(ctx)
			cancel()
		}()
		if _, err := newClient(t, scheme+"://"+e.address+"/pull/home", clientTLS).Fetch(ctx, nil); !errors.Is(err,
			context.Canceled) {
			t.Fatalf("%s: a cancelled fetch gave %v", scheme, err)
		}
		if e.awaitNoPoll(); !e.Send(t.Context(), bt.Message(1, 1)).Unsent {
			t.Errorf("%s: leased to nobody", scheme)
		}
	}
}

func TestClientErrors(t *testing.T) {
	e := newEdge(t)
	expect := func(c *Client, want string) {
		t.Helper()
		if _, err := c.Fetch(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), bt.Password) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	c := newClient(t, e.url(), nil)
	c.authorization += "x"
	expect(c, "refused the token")
	expect(newClient(t, e.url()+"/"+bt.Password, nil), "no pull destination")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_,
			_ = io.WriteString(w, "{}")
	}))
	defer other.Close()
	expect(newClient(t, other.URL+"/pull/home", nil), "check the URL")

	proxy := bt.NewProxy(t, e.address, nil)
	proxy.Stalled.Store(true)
	c = newClient(t, "http://"+proxy.Address+"/pull/home", nil)
	c.wait, c.patience = 0, bt.ShortTimeout
	expect(c, "silent")
}

// BenchmarkRelay has both ends in one process, with two polls going.
func BenchmarkRelay(b *testing.B) {
	e := serve(b, clock.System{}, nil)
	c := newClient(b, e.url(), nil)
	for range 2 {
		go consume(b.Context(), c)
	}
	bt.Benchmark(b, e.Queue)
}

// BenchmarkIdleRelay is the time from a lone Send to its acknowledgement.
func BenchmarkIdleRelay(b *testing.B) {
	e := serve(b, clock.System{}, nil)
	go consume(b.Context(), newClient(b, e.url(), nil))
	for b.Loop() {
		bt.Expect(b, <-e.offer(bt.Message(1, 2048)), "", false)
	}
}

func consume(ctx context.Context, c *Client) {
	var acks []envelope.Answer
	for ctx.Err() == nil {
		batch, _ := c.Fetch(ctx, acks) // a failure shows as expired leases
		acks = acks[:0]
		for _, d := range batch {
			acks = append(acks, envelope.Answer{Lease: d.Lease, Outcome: envelope.Ack})
		}
	}
}
