package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"holdfast/scheduler/transport/envelope"
)

const (
	fetchBatch = 128
	fetchBytes = 4 << 20
	// fillWait passes in full only when other consumers took what was ready, or too much is unacknowledged.
	fillWait = 20 * time.Millisecond
)

// pullRequest asks a consumer for messages. The library's own fetches cannot
// bound a batch by both count and bytes without waiting for it to fill.
type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes,omitempty"`
	NoWait   bool          `json:"no_wait,omitempty"`
	Expires  time.Duration `json:"expires,omitempty"`
}

// fetch waits for one message of any size, and adds those that are ready behind it.
func (s *subscription) fetch(ctx context.Context, wait time.Duration) ([]envelope.Delivery, error) {
	messages, err := s.pull(ctx, pullRequest{Batch: 1, Expires: wait})
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	if first, err := messages[0].Metadata(); err == nil && first.NumPending > 0 {
		more, err := s.pull(ctx,
			pullRequest{Batch: fetchBatch - 1, MaxBytes: fetchBytes, NoWait: true, Expires: fillWait})
		if err != nil {
			return nil, err
		}
		messages = append(messages, more...)
	}
	batch := make([]envelope.Delivery, len(messages))
	for i, msg := range messages {
		batch[i].Lease = msg.Reply
		batch[i].Envelope, batch[i].Unreadable = envelope.FromHeaders(msg.Header, msg.Data)
	}
	return batch, nil
}

func (s *subscription) pull(ctx context.Context, request pullRequest) ([]*nats.Msg, error) {
	inbox, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // fails only on a closed connection
	body, _ := json.Marshal(request)           // numbers always marshal
	err = errors.Join(inbox.SetPendingLimits(-1, -1), s.conn.PublishRequest(s.next, inbox.Subject, body))
	if err != nil {
		return nil, err
	}
	var messages []*nats.Msg
	for size := 0; len(messages) < request.Batch && size < cmp.Or(request.MaxBytes, 1); {
		msg, err := inbox.NextMsgWithContext(ctx)
		if errors.Is(err, nats.ErrNoResponders) {
			return nil, errors.New("the consumer is gone or has no leader")
		} else if err != nil {
			return nil, err
		}
		if msg.Reply == "" {
			return messages, endOfBatch(msg.Header.Get("Status"), msg.Header.Get("Description"))
		}
		messages = append(messages, msg)
		size += msg.Size()
	}
	return messages, nil
}

func endOfBatch(status, description string) error {
	full := status == "409" && (strings.Contains(description, "Exceeds MaxBytes") || description == "Batch Completed")
	if noMore := status == "404" || status == "408"; noMore || full {
		return nil
	}
	return fmt.Errorf("the consumer answered %.3s %.200s", status, description)
}
