// Package pull holds both ends of the pull protocol (docs/pull.md): the Queue at
// which consumers lease a destination's deliveries, and the Client that does so.
//
// A Queue stores nothing. Deliveries stay with their lane until a poll is open;
// each Send then joins that poll's batch and waits for the consumer's answer.
package pull

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"holdfast/internal/clock"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/envelope"
)

// drainGrace is how long consumers may still answer after Drain.
const drainGrace = 2 * time.Second

// Queue is the transport of a destination with pull = true.
type Queue struct {
	clock       clock.Clock
	leaseTime   time.Duration
	tokenHash   [sha256.Size]byte
	leasePrefix string // random, so that no lease from before a restart matches a new one

	mu          sync.Mutex
	asking      []*poll       // polls with room, oldest first
	pollOpened  chan struct{} // closed and replaced whenever one joins asking
	openPolls   int           // with room or not
	leases      map[string]chan<- transport.Result
	leaseCount  uint64
	lastContact time.Time
	lastBytes   int // of the latest batch: a guess at the next
	draining    bool
	replaced    *Queue // by a reload; its lock comes after mu
}

var _ transport.OnDemand = (*Queue)(nil)

// poll is one consumer's request for a batch. Queue.mu guards it while it is asking.
type poll struct {
	ask
	leases  []string
	reply   bytes.Buffer  // batchOpening and the deliveries so far
	started chan struct{} // closed by the first delivery
	sealed  chan struct{} // closed on leaving Queue.asking
	waited  chan struct{} // closed by timer
	timer   clock.Timer
}

const batchOpening = `{"deliveries":[`

func newQueue(token string, leaseTime time.Duration, clk clock.Clock) *Queue {
	return &Queue{
		clock:       clk,
		leaseTime:   leaseTime,
		tokenHash:   sha256.Sum256([]byte(token)),
		leasePrefix: rand.Text()[:12] + "-",
		pollOpened:  make(chan struct{}),
		leases:      map[string]chan<- transport.Result{},
	}
}

// Await implements transport.OnDemand.
func (q *Queue) Await(ctx context.Context) error {
	for ctx.Err() == nil {
		q.mu.Lock()
		asking, opened := len(q.asking) > 0, q.pollOpened
		q.mu.Unlock()
		if asking {
			return nil
		}
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Send leases m to a consumer that is asking, and waits for its answer.
func (q *Queue) Send(ctx context.Context, m *transport.Message) transport.Result {
	if ctx.Err() != nil {
		return transport.Result{Unsent: true}
	}
	result := make(chan transport.Result, 1)
	q.mu.Lock()
	if lease := q.lease(m, result); lease != "" {
		defer q.clock.AfterFunc(q.leaseTime, func() {
			// The lock may be held for as long as a large body takes to encode, and a timer must not wait.
			go q.expire(lease)
		}).Stop()
	}
	q.mu.Unlock()
	return <-result
}

// lease adds m to a batch, or else gives the result at once and returns "". It needs q.mu.
func (q *Queue) lease(m *transport.Message, result chan<- transport.Result) string {
	p := q.pollWithRoom(base64.StdEncoding.EncodedLen(len(m.Body)))
	if p == nil {
		result <- transport.Result{Unsent: true}
		return ""
	}
	if int64(len(m.Body)) > p.maxBody {
		result <- transport.Result{
			Failure: transport.TooLarge,
			Detail:  fmt.Sprintf("the body has %d bytes and the consumer's max_body is %d", len(m.Body), p.maxBody),
		}
		return ""
	}
	q.leaseCount++
	lease := q.leasePrefix + strconv.FormatUint(q.leaseCount, 36)
	before := p.reply.Len()
	if len(p.leases) == 0 {
		p.reply.Grow(q.lastBytes)
	} else {
		p.reply.WriteByte(',')
	}
	if err := envelope.WriteJSON(&p.reply, lease, m); err != nil {
		p.reply.Truncate(before)
		result <- transport.Result{Failure: transport.Unsendable, Detail: err.Error()}
		return ""
	}
	q.leases[lease] = result
	if p.leases = append(p.leases, lease); len(p.leases) == 1 {
		close(p.started)
	}
	if len(p.leases) == p.max || p.reply.Len() >= batchBytes {
		q.seal(p)
	}
	return lease
}

// pollWithRoom seals the batches that are too full for size more bytes. It needs q.mu.
func (q *Queue) pollWithRoom(size int) *poll {
	for len(q.asking) > 0 {
		p := q.asking[0]
		if len(p.leases) == 0 || p.reply.Len()+size <= batchBytes {
			return p
		}
		q.seal(p)
	}
	return nil
}

// seal ends the filling of p's batch. It needs q.mu.
func (q *Queue) seal(p *poll) {
	if i := slices.Index(q.asking, p); i >= 0 {
		q.asking = slices.Delete(q.asking, i, i+1)
		close(p.sealed)
	}
}

// finish ends the Send under lease, and reports whether there was one. It needs q.mu.
func (q *Queue) finish(lease string, result transport.Result) bool {
	waiting, found := q.leases[lease]
	if found {
		delete(q.leases, lease)
		waiting <- result
	} else if old := q.replaced; old != nil {
		old.mu.Lock()
		defer old.mu.Unlock()
		return old.finish(lease, result)
	}
	return found
}

func (q *Queue) expire(lease string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.finish(lease, unanswered("the consumer did not answer within "+q.leaseTime.String()))
}

func unanswered(detail string) transport.Result {
	return transport.Result{Failure: transport.LeaseExpired, Detail: detail, Reached: true}
}

// LastContact is when a consumer with the right token was last here: zero if
// never, and now while a poll is open.
func (q *Queue) LastContact() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.openPolls > 0 {
		return q.clock.Now()
	}
	return q.lastContact
}

// Drain ends open polls and refuses new ones. Leases that are out can be answered
// for two more seconds, and then expire. It returns at once.
func (q *Queue) Drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.draining {
		return
	}
	q.draining = true
	for len(q.asking) > 0 {
		q.seal(q.asking[0])
	}
	if len(q.leases) > 0 {
		q.clock.AfterFunc(drainGrace, func() { go q.expireAll() })
	}
}

func (q *Queue) expireAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for lease := range q.leases {
		q.finish(lease, unanswered("the destination was stopped before the consumer answered"))
	}
}

// Close implements transport.Transport. It sends away the consumers that are still waiting.
func (q *Queue) Close() { q.Drain() }
