// Package transport is the contract between a lane and whatever carries its
// deliveries. A transport reports what happened; the scheduler alone judges it.
package transport

import (
	"context"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/internal/webhook"
)

// MaxResponseBody is how much of a response is kept as evidence.
const MaxResponseBody = 4 << 10

// Settings are what the Keys of every config.Kind are read into.
type Settings interface {
	config.Settings
	// Open returns d's transport, without connecting.
	Open(d *config.Destination, clk clock.Clock) Transport
}

// Opener returns what opens a new transport for a destination of any kind.
func Opener(clk clock.Clock) func(*config.Destination) Transport {
	return func(d *config.Destination) Transport { return d.Settings.(Settings).Open(d, clk) }
}

// Checker is Settings with a check for `holdfast doctor`.
type Checker interface {
	// Check says whether a delivery would arrive and last, and sends none. ctx has a deadline.
	// Settings other than those that say where to go may be missing, as in any config.Partial.
	Check(ctx context.Context, d *config.Destination) []finding.Finding
}

// Transport carries messages to one destination. It connects lazily, so a
// destination that is down at start only makes a backlog.
type Transport interface {
	// Send makes one attempt, bounded by the destination's timeout. It is called
	// concurrently, and keeps nothing of m after it returns. ctx ends when the
	// lane is stopping: a transport that has not handed m over yet may then
	// answer Unsent, and one that has must finish the attempt.
	Send(ctx context.Context, m *Message) Result
	// Close releases connections, once no Send is running.
	Close()
}

// OnDemand is a transport whose consumer asks for deliveries.
type OnDemand interface {
	Transport
	// Await blocks until a consumer is asking. It reserves nothing: Send answers
	// Unsent when the consumer has been served or has left meanwhile.
	Await(ctx context.Context) error
	// Drain ends waiting polls now, and the leases that are out soon afterwards.
	Drain()
}

// Addressed is a transport that sends to a URL, which some providers' signatures cover.
type Addressed interface {
	Transport
	// SignedURL returns the URL at which the application sees a message with this inbound query.
	SignedURL(inboundQuery string) string
}

// Message is one attempt's worth of a delivery, already signed.
type Message struct {
	// Request holds the end-to-end headers to send: no Host, Content-Length or
	// hop-by-hop ones. Path and Query are the inbound ones.
	webhook.Request

	RequestID   string
	DeliveryID  string
	Attempt     int
	Source      string
	Connection  string
	EventID     string
	EventType   string
	OrderKey    string
	Replay      bool
	Transformed bool
	ReceivedAt  time.Time
	PublicURL   string // scheme and host under which the request first arrived, or ""
	// CredentialRemoved says that the source checked a token or password and did not store it.
	CredentialRemoved bool
	// EventDigest is the same on every node that takes this event. It is 0 if no other request may pass for this one.
	EventDigest uint64
}

// Result is what became of one attempt. Status, Failure or Unsent is set; with
// none of them, a broker or consumer has confirmed the message.
type Result struct {
	Status  int // of an HTTP response
	Headers webhook.Headers
	Body    []byte // at most MaxResponseBody

	Failure Failure
	// Detail words the failure for an operator. It never holds a URL's password, path or query.
	Detail string
	// Reached says that the destination may have seen the message despite Failure.
	Reached bool
	// RetryAfter is a consumer's own wish for the next attempt. HTTP says it in Headers.
	RetryAfter time.Duration

	// Unsent says that no attempt was made, so none is recorded.
	Unsent bool
}

// Failure names a way to fail other than by an HTTP status. Dead letters are grouped by it.
type Failure string

// Failures of the path to the destination, which are retried and count towards the breaker.
const (
	DNS         Failure = "DNS failure"
	Connect     Failure = "connection failed"
	TLS         Failure = "TLS failure"
	Reset       Failure = "connection reset"
	Timeout     Failure = "timeout"
	BadResponse Failure = "unreadable response"
	Unavailable Failure = "broker unavailable" // no stream, topic, queue, leader or permission
)

// Failures of one message.
const (
	LeaseExpired Failure = "lease expired"        // retried
	Declined     Failure = "declined by consumer" // retried
	Refused      Failure = "refused by consumer"  // dead at once
	TooLarge     Failure = "message too large"    // dead at once
	Unsendable   Failure = "cannot be sent"       // dead at once: the protocol cannot carry it
)
