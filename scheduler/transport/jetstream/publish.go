// Package jetstream publishes deliveries to a NATS JetStream stream, and consumes them from one.
package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/envelope"
)

// Codes of the server's that the library has no names for.
const (
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeHeadersTooLarge jetstream.ErrorCode = 10097
	codeIDReserved      jetstream.ErrorCode = 10158
)

type protocol struct{}

func (protocol) Connector(server config.Server) func(*broker.Session) (broker.Publisher, error) {
	servers := newCluster(server)
	return func(session *broker.Session) (broker.Publisher, error) {
		js, err := servers.connect(session)
		return &publisher{session, js, server.URL.Target()}, err
	}
}

type publisher struct {
	session *broker.Session
	js      jetstream.JetStream
	subject string
}

func (p *publisher) Publish(ctx context.Context, m *transport.Message) error {
	headers := envelope.ToHeaders(m, obeyed)
	msg := &nats.Msg{Subject: p.subject, Data: m.Body, Header: make(nats.Header, len(headers)+1)}
	for _, h := range headers {
		msg.Header.Add(h.Name, h.Value)
	}
	msg.Header.Set(jetstream.MsgIDHeader, messageID(m))

	defer p.session.DropIfLate(ctx)()
	err := p.store(ctx, msg, m.Attempt)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		if refusal.ErrorCode == codeMessageTooLarge || refusal.ErrorCode == codeHeadersTooLarge {
			return broker.NotStored(transport.TooLarge, "the stream refused a body of %d bytes with its headers: %s",
				len(m.Body), refusal.Description)
		}
		return broker.Fail(transport.Unavailable, "the stream refused the message: %.200s", refusal.Description)
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return broker.NotStored(transport.TooLarge, "a body of %d bytes and its headers "+
			"exceed the server's max_payload of %d", len(m.Body), p.js.Conn().MaxPayload())
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return broker.NotStored(transport.Unavailable, "no stream holds the subject, or the stream has no leader")
	case errors.Is(err, nats.ErrBadSubject):
		return broker.NotStored(transport.Unavailable, "the URL's path is not a NATS subject")
	case errors.Is(err, jetstream.ErrInvalidJSAck):
		return broker.Fail(transport.BadResponse, "something other than a stream answered on the subject")
	}
	return err
}

// obeyed reports whether the server or its clients act on a header. Clients take
// an empty message with a Status for a signal from the server.
func obeyed(name string) bool {
	const prefix = "Nats-"
	return strings.EqualFold(name[:min(len(name), len(prefix))], prefix) || name == "Status" || name == "KV-Operation"
}

// messageID is the same on every node that receives the same event, so the stream keeps one.
// Only Holdfast can hold back a conflict, so any doubt makes another ID.
func messageID(m *transport.Message) string {
	if m.Replay || m.EventDigest == 0 {
		return m.DeliveryID
	}
	eventID := m.EventID // at most 256 bytes, and covered by the digest
	if !envelope.IsPlainValue(eventID) {
		eventID = ""
	}
	return fmt.Sprintf("%s:%s:%s:%016x", m.Source, m.Connection, eventID, m.EventDigest)
}
