// Package kafka publishes deliveries to a Kafka topic.
package kafka

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
	"holdfast/scheduler/transport/envelope"
)

// largestRecord leaves room in the 100 MiB that a broker reads of one request by default.
const largestRecord = 99 << 20

type protocol struct {
	sasl string // for a URL with a user: plain, scram-sha-256 or scram-sha-512
}

func (p protocol) Connector(server config.Server) func(*broker.Session) (broker.Publisher, error) {
	seeds := &seeds{addresses: []string{server.HostPort()}}
	return func(session *broker.Session) (broker.Publisher, error) { return open(session, server, p.sasl, seeds) }
}

type publisher struct {
	session   *broker.Session
	topic     string
	batching  *kgo.Client
	confirmed atomic.Uint64

	// A broker refuses a whole batch for its size, so each of its records is tried
	// again alone, where the refusal can only be about that record.
	solo     *kgo.Client
	soloTurn chan struct{}
}

func open(session *broker.Session, server config.Server, saslName string, seeds *seeds) (*publisher, error) {
	topic := server.URL.Target()
	options := []kgo.Opt{
		kgo.WithContext(session.Context()),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return session.Dial(ctx, address, server.ClientTLS)
		}),
		kgo.ClientID("holdfast"),
		kgo.DisableClientMetrics(),
		kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(0), // batches form while the previous request is out
		kgo.MetadataMinAge(250 * time.Millisecond),
		// The lane owns retries. After a cancellation the client takes a new epoch,
		// so no later record is confirmed as a repeat of the one that was given up.
		kgo.AllowIdempotentProduceCancellation(),
	}
	if server.URL.URL.User != nil {
		options = append(options, kgo.SASL(mechanism(saslName, server.URL.URL.User)))
	}
	newClient := func(more ...kgo.Opt) (*kgo.Client, error) {
		client, err := kgo.NewClient(append(more, options...)...)
		if err == nil {
			context.AfterFunc(session.Context(), client.Close)
		}
		return client, err
	}

	p := &publisher{session: session, topic: topic, soloTurn: make(chan struct{}, 1)}
	var err error

	if p.batching, err = newClient(kgo.SeedBrokers(seeds.get()...)); err != nil {
		return nil, err
	}
	if err := seeds.checkTopic(session.Context(), p.batching, topic); err != nil {
		return nil, err
	}
	p.solo, err = newClient(kgo.SeedBrokers(seeds.get()...), kgo.ProducerBatchMaxBytes(largestRecord))
	return p, err
}

func mechanism(name string, login *url.Userinfo) sasl.Mechanism {
	user := login.Username()
	password, _ := login.Password()
	switch name {
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

func (p *publisher) Publish(ctx context.Context, m *transport.Message) error {
	confirmedBefore := p.confirmed.Load()
	err := produce(ctx, p.batching, m)
	if tooLarge(err) {
		select {
		case p.soloTurn <- struct{}{}:
			err = produce(ctx, p.solo, m)
			<-p.soloTurn
		case <-ctx.Done():
			return broker.NotStored(transport.Timeout,
				"the batch was too large, and no time was left to send the record alone")
		}
	}
	switch {
	case err == nil:
		p.confirmed.Add(1)
		return nil
	case tooLarge(err):
		return broker.NotStored(transport.TooLarge,
			"a body of %d bytes and its headers exceed the topic's max.message.bytes", len(m.Body))
	case ctx.Err() != nil && p.confirmed.Load() == confirmedBefore:
		// One stuck partition is no reason to cut off the others, but a silent cluster is.
		p.session.Drop(broker.Fail(transport.Timeout, "the brokers stopped answering"))
	case errors.Is(err, context.DeadlineExceeded):
		return broker.Fail(transport.Timeout, "an earlier record on the partition was not confirmed in time")
	}
	return explain(err)
}

func produce(ctx context.Context, client *kgo.Client, m *transport.Message) error {
	// The client may hold the record after ctx has ended, so it gets a copy of the
	// body. That is never nil, which would be a tombstone.
	record := &kgo.Record{Value: append([]byte{}, m.Body...)}
	if m.OrderKey != "" {
		record.Key = []byte(m.OrderKey)
	}
	headers := envelope.ToHeaders(m, func(string) bool { return false })
	record.Headers = make([]kgo.RecordHeader, len(headers))
	for i, h := range headers {
		record.Headers[i] = kgo.RecordHeader{Key: h.Name, Value: []byte(h.Value)}
	}
	done := make(chan error, 1)
	client.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// explain leaves out the broker's own words, which may name the user or the topic.
func explain(err error) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return broker.Fail(transport.Unavailable, "%s", code)
	}
	return err
}
