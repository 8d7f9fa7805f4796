package gateway_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/brokertest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

const (
	pullToken    = "a-token-that-is-long-enough"
	pullHome     = "pull = true\ntoken = '" + pullToken + "'\n"
	stripeSource = "provider = 'stripe'\nsecret = 'whsec_relay'\n"
	// Without an event ID, only the relay itself can recognise a repeat.
	anonymousSource = "provider = 'hmac'\nsecret = 'relay'\nheader = 'X-Signature'\n"
)

// node is the configuration of one source "src" joined to one destination "out".
func node(source, destination, connection string) string {
	return fmt.Sprintf("[sources.src]\n%s\n[destinations.out]\n%s\n[connections.conn]\nsource = 'src'\ndestination = 'out'\n%s\n", source, destination, connection)
}

func urlKey(url string) string { return "url = '" + url + "'\n" }

// publicEdge is a gateway behind an address that outlasts its restarts, on a link that can fail.
type publicEdge struct {
	*gatewaytest.Gateway
	link    *brokertest.Proxy
	current atomic.Pointer[url.URL]
}

func startEdge(t *testing.T, text string) *publicEdge {
	t.Helper()
	e := &publicEdge{Gateway: gatewaytest.Start(t, "public_url = 'https://edge.test'\n"+text)}
	e.follow()
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(e.current.Load()) },
		ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	e.link = brokertest.NewProxy(t, front.Listener.Addr().String(), nil)
	return e
}

// follow points the address at the gateway's latest start.
func (e *publicEdge) follow() {
	u, _ := url.Parse(e.IngestURL())
	e.current.Store(u)
}

func (e *publicEdge) pullKey() string {
	return fmt.Sprintf("pull = { url = 'http://%s/pull/out', token = '%s' }\n", e.link.Address, pullToken)
}

// runAll is Run with every gateway's clock moving.
func runAll(step time.Duration, what string, done func() bool, first *gatewaytest.Gateway, others ...*gatewaytest.Gateway) {
	first.Run(step, what, func() bool {
		for _, g := range others {
			g.Clock.Advance(step)
		}
		return done()
	})
}

func numberedEvents(g *gatewaytest.Gateway, n int) []*webhook.Request {
	events := make([]*webhook.Request, n)
	for i := range events {
		events[i] = g.Event("src", fmt.Appendf(nil, `{"id":"evt_%d","type":"test"}`, i))
	}
	return events
}

// postAll sends each event until it is acknowledged, as a provider would.
func postAll(t *testing.T, url func() string, events []*webhook.Request) {
	const senders = 16
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := sender; i < len(events) && t.Context().Err() == nil; {
				if status, _, _ := gatewaytest.Exchange(url(), gatewaytest.Wire(events[i])); status == 200 {
					i += senders
				} else {
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
	sending.Wait()
}

func requestsIn(g *gatewaytest.Gateway) wal.SourceTotals { return g.Store.SourceTotals("src") }

func storedRequests(t *testing.T, g *gatewaytest.Gateway) (stored []*event.Request) {
	t.Helper()
	for r, err := range g.Store.Requests(wal.Span{}) {
		check(t, err)
		if r.Source == "src" {
			r, err = g.Store.Load(r.ID, nil)
			check(t, err)
			stored = append(stored, r)
		}
	}
	return stored
}

// expectEachOnce fails unless bodies holds each event's exactly once, and nothing else.
func expectEachOnce(t *testing.T, where string, bodies []string, events []*webhook.Request) {
	t.Helper()
	seen := map[string]int{}
	for _, body := range bodies {
		seen[body]++
	}
	for _, event := range events {
		if n := seen[string(event.Body)]; n != 1 {
			t.Fatalf("%s has %.80q %d times", where, event.Body, n)
		}
	}
	if len(bodies) != len(events) {
		t.Fatalf("%s has %d bodies for %d events", where, len(bodies), len(events))
	}
}
