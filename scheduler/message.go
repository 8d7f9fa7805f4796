package scheduler

import (
	"cmp"
	"strconv"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/provider"
	"holdfast/internal/version"
	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

// emptied returns a request with nothing of r but the room in its header slice.
func emptied(r webhook.Request) webhook.Request {
	clear(r.Headers)
	return webhook.Request{Headers: r.Headers[:0]}
}

// compose makes m the next attempt at d, signed as of now. secret is the fingerprint that s has chosen.
func (l *lane) compose(m *transport.Message, p *plan, s *signer, secret string, d *loaded, now time.Time) error {
	r, verified := d.request, d.verified()
	eventType, _ := d.eventType()
	*m = transport.Message{
		Request:   webhook.Request{Method: r.Method, Path: r.Path, Query: r.Query, Body: r.Body, Headers: m.Headers},
		RequestID: r.ID.String(), DeliveryID: d.ID.String(), Attempt: d.Last.Number + 1,
		Source: r.Source, Connection: d.Connection, EventID: r.EventID, EventType: eventType,
		EventDigest: r.EventDigest, OrderKey: d.OrderKey, Replay: d.Replay, Transformed: d.Transformed,
		ReceivedAt: r.ArrivedAt(), PublicURL: cmp.Or(r.PublicURL, p.config.PublicURL),
		CredentialRemoved: r.CredentialRemoved,
	}
	m.Headers = appendForwarded(m.Headers, r.Headers, p.ForwardHeaders, s.Signer)
	if d.Transformed {
		contentType, body, err := l.store.Output(d.ID)
		if err != nil {
			return err
		}
		reshape(&m.Request, contentType, body, p.ForwardHeaders, s.Signer, verified)
	}
	keepsOriginal := p.Relays && p.Sign == config.SignProvider && p.Secret == "" && !d.Transformed
	if verified && !keepsOriginal {
		s.sign(m, p, secret, secret != r.Secret, now)
	}

	m.Headers = append(m.Headers,
		webhook.Header{Name: webhook.RequestIDHeader, Value: m.RequestID},
		webhook.Header{Name: "Holdfast-Delivery-Id", Value: m.DeliveryID},
		webhook.Header{Name: "Holdfast-Attempt", Value: strconv.Itoa(m.Attempt)},
		webhook.Header{Name: "Holdfast-Source", Value: m.Source},
	)
	if d.Replay {
		m.Headers = append(m.Headers, webhook.Header{Name: "Holdfast-Replay", Value: "true"})
	}
	if _, sent := m.Headers.Lookup(idempotencyKey); !sent {
		m.Headers = append(m.Headers, webhook.Header{Name: idempotencyKey, Value: m.DeliveryID})
	}
	if p.HTTP && m.Headers.Get("User-Agent") == "" {
		m.Headers.Set("User-Agent", version.UserAgent())
	}
	for _, h := range p.Headers {
		setConfigured(&m.Headers, h)
	}
	return nil
}

func (s *signer) sign(m *transport.Message, p *plan, fingerprint string, substitute bool, now time.Time) {
	signing := provider.Signing{
		Secret: -1, Substitute: substitute, DeliveryID: m.DeliveryID, Now: now, Transformed: m.Transformed,
	}
	if i, listed := s.secrets[fingerprint]; listed {
		signing.Secret = i
	}
	if to, ok := p.carrier.Transport.(transport.Addressed); ok && s.NeedsURL() {
		signing.URL = to.SignedURL(m.Query)
	}
	s.Sign(&m.Request, signing)
}
