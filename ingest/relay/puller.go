package relay

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/ingest"
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/scheduler/transport/envelope"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// lastAnswersTimeout is in real time. If those answers are lost, their deliveries come again as duplicates.
	lastAnswersTimeout = 2 * time.Second
)

// puller drains one source's upstream. It takes one batch at a time, which keeps the upstream's order.
type puller struct {
	Options
	source   *config.Source
	upstream envelope.Upstream
	stop     context.CancelFunc
	done     chan struct{}

	owed    []envelope.Answer // not known to have arrived; repeating them does no harm
	backoff time.Duration
	// failingSince outlasts the status's, which clears as a fetch begins, until a batch has been taken.
	failingSince time.Time

	mu     sync.Mutex
	status wire.PullStatus
}

func (p *puller) run(ctx context.Context) {
	defer p.upstream.Close()
	for ctx.Err() == nil {
		if err := p.drain(ctx); ctx.Err() == nil {
			p.failed(err)
			p.backoff = min(max(2*p.backoff, firstBackoff), longestBackoff)
			_ = clock.Sleep(ctx, p.Clock, p.backoff/2+rand.N(p.backoff/2)) // the loop sees ctx end
		}
	}
	if len(p.owed) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastAnswersTimeout)
		defer cancel()
		_ = p.upstream.Reply(ctx, p.owed)
	}
}

// drain takes batches until something fails or ctx ends.
func (p *puller) drain(ctx context.Context) error {
	// Unlike a fetch, this returns at once, so the status need not wait for a delivery.
	if err := p.upstream.Reply(ctx, p.owed); err != nil {
		return err
	}
	p.heard()
	for ctx.Err() == nil {
		// What is not asked for waits upstream without spending attempts or ageing.
		if err := p.Takes(p.source.Name); err != nil {
			return err
		}
		p.working()
		batch, err := p.upstream.Fetch(ctx, p.owed)
		if err != nil {
			return err
		}
		p.heard()
		if p.owed, err = p.take(batch); err != nil {
			return err
		}
		p.backoff, p.failingSince = 0, time.Time{}
	}
	return nil
}

// take stores a batch, and returns an answer to each of its deliveries even with an error.
func (p *puller) take(batch []envelope.Delivery) ([]envelope.Answer, error) {
	answers, pulled := make([]envelope.Answer, len(batch)), make([]ingest.Relayed, 0, len(batch))
	for i := range batch {
		if batch[i].Unreadable == nil {
			pulled = append(pulled, asItArrived(&batch[i].Envelope))
		}
	}
	results, err := p.Ingest.Relay(p.source.Name, pulled)
	var unreadable []error
	for i := range batch {
		d, a := &batch[i], &answers[i]
		a.Lease = d.Lease
		switch {
		case d.Unreadable != nil:
			a.Outcome, a.Reason = envelope.Refuse, "not a Holdfast delivery: "+d.Unreadable.Error()
			unreadable = append(unreadable, d.Unreadable)
		case err != nil:
			a.Outcome, a.Reason = envelope.Decline, "the pulling node cannot store it now"
		case results[0].Outcome == ingest.Rejected:
			a.Outcome, a.Reason = envelope.Refuse, "rejected by source "+p.source.Name+": "+string(results[0].Reason)
			results = results[1:]
		default:
			a.Outcome = envelope.Ack
			results = results[1:]
		}
	}
	if len(unreadable) > 0 {
		p.Log.Warn("refused messages that no Holdfast wrote", "source", p.source.Name, "count", len(unreadable),
			"error", unreadable[0])
		p.Unreadable(p.source.Name, len(unreadable))
	}
	return answers, err
}

// asItArrived leaves out the headers that the upstream added, which would pass for the provider's.
func asItArrived(e *envelope.Envelope) ingest.Relayed {
	const own = "Holdfast-"
	e.Headers = slices.DeleteFunc(e.Headers, func(h webhook.Header) bool {
		return strings.EqualFold(h.Name[:min(len(h.Name), len(own))], own) ||
			h.Is("Idempotency-Key") && h.Value == e.DeliveryID
	})
	return ingest.Relayed{
		Request: e.Request, FirstArrival: e.ReceivedAt, PublicURL: e.PublicURL,
		DeliveryID: e.DeliveryID, CredentialRemoved: e.CredentialRemoved, Replay: e.Replay,
	}
}

// heard notes that the upstream has answered, and so has what it was owed.
func (p *puller) heard() {
	p.owed = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.LastContact = p.Clock.Now()
}

func (p *puller) working() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status.Error != "" {
		p.Log.Info("pulling again", "source", p.source.Name)
	}
	p.status.Error, p.status.FailingSince = "", time.Time{}
}

func (p *puller) failed(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failingSince.IsZero() {
		p.failingSince = p.Clock.Now()
	}
	p.status.FailingSince = p.failingSince
	if p.status.Error != err.Error() {
		p.status.Error = err.Error()
		p.Log.Warn("cannot pull; trying again until it works", "source", p.source.Name, "error", err)
	}
}
