package ops

import (
	"context"
	"crypto/tls"
	"time"

	"holdfast/internal/api"
)

const sendTimeout = 10 * time.Second

// SendTest posts a signed sample event to a source, through the ingest listener. It is delivered like any other.
func (s *Service) SendTest(_ context.Context, name string) (api.Sent, error) {
	c := s.o.Config()
	source := c.Sources[name]
	if source == nil {
		return api.Sent{}, unknown(api.CodeNotFound, "source", name, c.Sources)
	}
	if source.Path == "" {
		return api.Sent{}, api.Errorf(api.CodeConflict, "the source %s has no URL to send to", name)
	}
	sample, err := source.Verifier.Sample(source.Path, nil, "", s.o.Clock.Now())
	if err != nil {
		return api.Sent{}, api.Errorf(api.CodeConflict, "cannot make a test event for %s: %v", name, err)
	}
	sample.MarkAsTest(source.TestKey(0, s.o.AdminToken))
	// The peer is this very process, whose certificate names its public host and not this address.
	clientTLS := &tls.Config{InsecureSkipVerify: true}
	if acme := c.TLS.ACME; acme != nil {
		clientTLS.ServerName = acme.Domains[0]
	}
	sent, err := api.Send(s.o.IngestURL, clientTLS, sample, sendTimeout)
	if err != nil {
		return sent, api.Errorf(api.CodeUnavailable, "the ingest listener at %s did not answer: %v", s.o.IngestURL, err)
	}
	return sent, s.jobs.Record(api.Action{Action: "send", Subject: name})
}
