package kafka

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

// seeds remembers a cluster's brokers from one session to the next, so that the configured one may be down.
type seeds struct {
	mu        sync.Mutex
	addresses []string // the configured one first; replaced and never changed
}

func (s *seeds) get() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addresses
}

// checkTopic says at once what a producer would only time out on. It asks
// every seed, since a silent one would use up the attempt.
func (s *seeds) checkTopic(ctx context.Context, client *kgo.Client, topic string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	brokers := client.SeedBrokers()
	results := make(chan error, len(brokers))
	for _, seed := range brokers {
		go func() { results <- s.ask(ctx, seed, topic) }()
	}
	var firstErr error
	for range brokers {
		err := <-results
		if err == nil {
			return nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if _, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](firstErr); hungUp || errors.Is(firstErr, io.EOF) {
		return broker.Fail(transport.Connect, "the broker hung up; check tls, sasl and the credentials")
	}
	return explain(firstErr)
}

func (s *seeds) ask(ctx context.Context, seed *kgo.Broker, topic string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, seed)
	if err != nil {
		return err
	}
	addresses := []string{s.get()[0]}
	for _, b := range response.Brokers {
		if address := net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))); address != addresses[0] {
			addresses = append(addresses, address)
		}
	}
	s.mu.Lock()
	s.addresses = addresses
	s.mu.Unlock()
	for _, t := range response.Topics {
		err = cmp.Or(err, kerr.ErrorForCode(t.ErrorCode))
	}
	return err
}
