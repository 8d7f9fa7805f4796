package broker

import (
	"context"
	"errors"
	"fmt"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// Settings are those of any broker's destination.
type Settings struct {
	config.Server
	Protocol Protocol
}

// Protocol is what is particular to one kind of broker, with any settings of its own.
type Protocol interface {
	// Connector returns what logs in, once for each session. It may remember a cluster's servers between them.
	Connector(config.Server) func(*Session) (Publisher, error)
}

// Open implements transport.Settings. An attempt, connecting included, takes at most d's timeout.
func (s Settings) Open(d *config.Destination, _ clock.Clock) transport.Transport {
	return sender{NewLink(d.Timeout, s.Protocol.Connector(s.Server))}
}

// Check implements transport.Checker. It looks for settings under which "delivered" would not last.
func (s Settings) Check(ctx context.Context, d *config.Destination) []finding.Finding {
	findings := []finding.Finding{dial.Check(ctx, s.Server, "destinations."+d.Name)}
	if findings[0].Result != finding.OK {
		return findings
	}
	risks, err := s.inspect(ctx, d)
	if err != nil {
		risks = []finding.Finding{finding.Fail.Saying("%s", dial.Why(ctx, err)).
			Advise("Check the URL, credentials and TLS settings under [destinations.%s]. "+
				"Holdfast creates no stream, topic, exchange or queue.", d.Name)}
	} else if len(risks) == 0 {
		risks = append(risks,
			finding.OK.Saying("the login works, and no setting was seen that drops confirmed messages"))
	}
	for _, risk := range risks {
		findings = append(findings, risk.Under("broker"))
	}
	return findings
}

func (s Settings) inspect(ctx context.Context, d *config.Destination) ([]finding.Finding, error) {
	link := NewLink(d.Timeout, s.Protocol.Connector(s.Server))
	defer link.Close()
	publisher, session, err := link.Get(ctx)
	if err != nil {
		return nil, err
	}
	defer session.DropIfLate(ctx)()
	return publisher.Inspect(ctx)
}

// CheckPathOnly starts the config.Scheme.Check of a URL that says where to publish with its path alone.
func CheckPathOnly(e config.Endpoint) error {
	if e.Target() == "" {
		return errors.New("the URL needs a path, as in nats://host:4222/subject or kafka://host:9092/topic")
	}
	if e.URL.RawQuery != "" {
		return fmt.Errorf("a %s:// URL takes no query; options such as tls are keys of their own", e.URL.Scheme)
	}
	return nil
}
