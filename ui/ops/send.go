package ops

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"holdfast/internal/phrase"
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
		return wire.Sent{}, wire.Errorf(wire.CodeTooLarge, "a body of %s is over the max_body of %s, %s", phrase.Size(size), name, phrase.Size(source.MaxBody))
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
	sent, err := wire.Send(s.o.IngestURL, clientTLS, sample, sendTimeout)
	if err != nil {
		return sent, wire.Errorf(wire.CodeUnavailable, "the ingest listener at %s did not answer: %v", s.o.IngestURL, err)
	}
	action := wire.Action{Action: "send", Subject: name}
	if sent.Status/100 != 2 {
		action.Error = fmt.Sprintf("it was answered with %d", sent.Status)
	}
	return sent, s.record(action)
}
