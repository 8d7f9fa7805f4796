// Package brokertest holds what the tests of the broker and pull transports share.
package brokertest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

// Password is what tests use as a credential. Expect checks that no result shows it.
const Password = "s3cret-word"

// Target is a server, and how long an attempt at it may take.
type Target struct {
	config.Server
	Timeout time.Duration
}

// Destination returns a target with a timeout that a busy machine does not reach.
func Destination(t testing.TB, rawURL string) *Target {
	t.Helper()
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return &Target{config.Server{URL: config.Endpoint{URL: u}}, time.Minute}
}

// Open returns a transport that closes with the test.
func Open(t testing.TB, protocol broker.Protocol, to *Target) transport.Transport {
	opened := broker.Settings{Server: to.Server, Protocol: protocol}.Open(&config.Destination{Timeout: to.Timeout}, nil)
	t.Cleanup(opened.Close)
	return opened
}

// Message returns the nth of a series of ordinary deliveries with a body of size bytes.
func Message(n, size int) *transport.Message {
	body := bytes.Repeat([]byte("x"), size)
	return &transport.Message{
		Request: webhook.Request{Method: "POST", Path: "/in/stripe", Body: body, Headers: webhook.Headers{
			{Name: "User-Agent", Value: "Stripe/1.0 (+https://stripe.com/docs/webhooks)"},
			{Name: "Content-Type", Value: "application/json; charset=utf-8"},
			{Name: "Accept", Value: "*/*; q=0.5, application/xml"},
			{Name: "Cache-Control", Value: "no-cache"},
			{Name: "Stripe-Signature", Value: "t=1700000000,v1=" + strings.Repeat("5f", 32)},
		}},
		RequestID: fmt.Sprint("req", n), DeliveryID: fmt.Sprint("dlv", n), EventID: fmt.Sprint("evt_", n),
		EventType: "invoice.paid", Attempt: 1, Source: "stripe", Connection: "stripe-out",
		ReceivedAt: time.Unix(1_700_000_000, 123456789).UTC(),
	}
}

// Awkward returns a delivery with every field set, and everything that brokers and JSON find hard.
func Awkward() *transport.Message {
	m := Message(0, 0)
	m.Method, m.Path, m.Query = "PUT", "/in/stripe/a%2Fb", "a=%20&b=\xff\xfe"
	m.Body = []byte("\x00\xff\r\n\"binary\"")
	m.EventID, m.EventType, m.OrderKey = "evt\r\nNats-Rollup: all", " é ", "key \xc3"
	m.Attempt, m.PublicURL = 3, "https://hooks.example.com"
	m.Replay, m.Transformed, m.CredentialRemoved = true, true, true
	for _, h := range [][2]string{
		{"x-repeat", "1"}, {"X-Repeat", "2"}, {"x-repeat", "caf\xe9"}, {"x-repeat", "4"}, {"x-repeat", "5"},
		{"Empty", ""}, {"Odd,name:", "\ttab\u2028"}, {strings.Repeat("n", 300), "long name"},
		{"Nats-Expected-Stream", "other"}, {"Nats-Msg-Id", "chosen"}, {"nats-rollup", "all"},
		{"Status", "404"}, {"CC", "other"}, {"BCC", "other"},
	} {
		m.Headers = append(m.Headers, webhook.Header{Name: h[0], Value: h[1]})
	}
	return m
}

// Same fails the test unless got holds exactly what want does.
func Same(t testing.TB, got, want transport.Message) {
	t.Helper()
	for _, m := range []*transport.Message{&got, &want} {
		m.Body, m.Headers = append([]byte{}, m.Body...), append(webhook.Headers{}, m.Headers...)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

// Expect fails the test unless the attempt was made and ended as given; "" stands for confirmed.
func Expect(t testing.TB, got transport.Result, failure transport.Failure, reached bool) {
	t.Helper()
	if got.Unsent || got.Failure != failure || got.Reached != reached || strings.Contains(got.Detail, Password) {
		t.Fatalf("got %+v, want failure %q and reached %t", got, failure, reached)
	}
}

// SendAll sends the messages at once.
func SendAll(t testing.TB, to transport.Transport, messages []*transport.Message) []transport.Result {
	results := make([]transport.Result, len(messages))
	var wg sync.WaitGroup
	for i, m := range messages {
		wg.Go(func() { results[i] = to.Send(t.Context(), m) })
	}
	wg.Wait()
	return results
}

// Certificates returns the two sides of a TLS connection to 127.0.0.1.
func Certificates() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates}, &tls.Config{RootCAs: roots}
}
