package ops

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/phrase"
	"holdfast/internal/version"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
)

const sendTimeout = 10 * time.Second

// SendTest posts a signed event to a source, through the ingest listener. It is delivered like any other.
func (s *Service) SendTest(_ context.Context, name string, event wire.TestEvent) (wire.Sent, error) {
	c := s.o.Config()
	source := c.Sources[name]
	if source == nil {
		return wire.Sent{}, unknown(wire.CodeNotFound, "source", name, c.Sources)
	}
	if source.Path == "" {
		return wire.Sent{}, wire.Errorf(wire.CodeConflict, "the source %s has no URL to send to", name)
	}
	if size := int64(len(event.Body)); size > source.MaxBody {
		return wire.Sent{}, wire.Errorf(wire.CodeTooLarge, "a body of %s is over the max_body of %s, %s",
			phrase.Size(size), name, phrase.Size(source.MaxBody))
	} else if size == 0 {
		event.Body = nil
	}
	sample, err := source.Verifier.Sample(source.Path, event.Body, event.EventType, s.o.Clock.Now())
	if err != nil {
		return wire.Sent{}, wire.Errorf(wire.CodeConflict, "cannot make a test event for %s: %v", name, err)
	}
	sample.MarkAsTest(source.TestKey(0, s.o.AdminToken))
	// The peer is this very process, whose certificate names its public host and not this address.
	clientTLS := &tls.Config{InsecureSkipVerify: true}
	if acme := c.TLS.ACME; acme != nil {
		clientTLS.ServerName = acme.Domains[0]
	}
	sent, err := Post(s.o.IngestURL, clientTLS, sample, sendTimeout)
	if err != nil {
		return sent, wire.Errorf(wire.CodeUnavailable,
			"the ingest listener at %s did not answer: %v", s.o.IngestURL, err)
	}
	done := action{Action: "send", Subject: name}
	if sent.Status/100 != 2 {
		done.Error = fmt.Sprintf("it was answered with %d", sent.Status)
	}
	return sent, s.record(done)
}

// Post makes one try at handing a signed request to the ingest listener at base, as its provider would.
func Post(base string, clientTLS *tls.Config, signed *webhook.Request, timeout time.Duration) (wire.Sent, error) {
	var request fasthttp.Request
	var response fasthttp.Response
	request.Header.DisableNormalizing()
	request.Header.SetMethod(signed.Method)
	request.SetRequestURI(base + signed.Target())
	request.SetConnectionClose()
	for _, h := range signed.Headers {
		request.Header.Add(h.Name, h.Value)
	}
	request.SetBodyRaw(signed.Body)
	dialer := net.Dialer{Timeout: timeout}
	client := fasthttp.HostClient{
		Name: version.UserAgent(), Addr: string(request.URI().Host()), IsTLS: strings.HasPrefix(base, "https:"),
		TLSConfig:              clientTLS,
		DisablePathNormalizing: true, MaxIdemponentCallAttempts: 1, WriteTimeout: timeout,
		Dial: func(address string) (net.Conn, error) { return dialer.Dial("tcp", address) },
	}
	if err := client.DoTimeout(&request, &response, timeout); err != nil {
		return wire.Sent{}, err
	}
	return wire.Sent{
		Status: response.StatusCode(), RequestID: string(response.Header.Peek(webhook.RequestIDHeader)),
		Repeat: string(response.Header.Peek(webhook.RepeatHeader)),
	}, nil
}
