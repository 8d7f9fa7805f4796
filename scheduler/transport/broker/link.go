package broker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
)

// Link shares one client of type C among concurrent callers.
type Link[C any] struct {
	timeout time.Duration
	open    func(*Session) (C, error)

	mu      sync.Mutex
	current *opening[C]
}

type opening[C any] struct {
	session *Session
	done    chan struct{}
	client  C // set before done, unless the session has ended
}

// NewLink returns a link that calls open whenever it is needed and has no live
// session. The session is dropped if open fails or takes longer than timeout.
func NewLink[C any](timeout time.Duration, open func(*Session) (C, error)) *Link[C] {
	return &Link[C]{timeout: timeout, open: open}
}

// Get returns the client and its session. The error is ctx's, or why connecting failed.
func (l *Link[C]) Get(ctx context.Context) (client C, session *Session, err error) {
	l.mu.Lock()
	if l.current == nil || l.current.session.Err() != nil {
		l.current = l.connect()
	}
	o := l.current
	l.mu.Unlock()
	select {
	case <-o.done:
	case <-o.session.ctx.Done():
	case <-ctx.Done():
	}
	if err := cmp.Or(ctx.Err(), o.session.Err()); err != nil {
		return client, nil, err
	}
	return o.client, o.session, nil
}

func (l *Link[C]) connect() *opening[C] {
	ctx, drop := context.WithCancelCause(context.Background())
	o := &opening[C]{session: &Session{ctx, drop, l.timeout}, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		defer time.AfterFunc(l.timeout, func() {
			drop(Fail(transport.Timeout, "no connection to the broker within %s", l.timeout))
		}).Stop()
		var err error
		if o.client, err = l.open(o.session); err != nil {
			drop(Explain(err, transport.Connect))
		}
	}()
	return o
}

// Close ends the session, if there is one.
func (l *Link[C]) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.session.Drop(Fail(transport.Reset, "the connection was closed"))
	}
}

// Publisher is a client that can publish.
type Publisher interface {
	// Publish returns nil once the broker has confirmed m. It returns soon after ctx
	// or its session ends. Unless the error is NotStored, m may be with the broker.
	Publish(ctx context.Context, m *transport.Message) error
	// Inspect returns the broker's settings under which it would lose a message that it has
	// confirmed. It publishes none. An error means that a delivery would fail too.
	Inspect(ctx context.Context) ([]finding.Finding, error)
}

// NotStored is Fail for a message that the broker is known not to have taken.
func NotStored(failure transport.Failure, format string, args ...any) error {
	return notStored{Fail(failure, format, args...)}
}

type notStored struct{ error }

func (n notStored) Unwrap() error { return n.error }

// sender is the transport that publishes over a link.
type sender struct{ *Link[Publisher] }

func (t sender) Send(stopping context.Context, m *transport.Message) transport.Result {
	deadline := time.Now().Add(t.timeout)
	// Any connecting that Get waits for began before now, or begins now, so it ends by the deadline.
	publisher, session, err := t.Get(stopping)
	if stopping.Err() != nil {
		return transport.Result{Unsent: true}
	}
	if err != nil {
		return failed(err, false)
	}
	ctx, cancel := context.WithDeadline(session.ctx, deadline)
	defer cancel()
	err = publisher.Publish(ctx, m)
	if err == nil {
		return transport.Result{}
	}
	if _, ok := errors.AsType[notStored](err); ok {
		return failed(err, false)
	}
	if !time.Now().Before(deadline) {
		return failed(Fail(transport.Timeout, "the broker did not confirm within %s", t.timeout), true)
	}
	return failed(cmp.Or(session.Err(), err), true)
}

func failed(err error, reached bool) transport.Result {
	explained := Explain(err, transport.Reset)
	return transport.Result{Failure: explained.Failure, Detail: explained.Detail, Reached: reached}
}

// DropIfLate drops the session should ctx's deadline pass before stop is called.
// It is the only way to free a write that the broker is not reading.
func (s *Session) DropIfLate(ctx context.Context) (stop func()) {
	drop := func() { s.Drop(Fail(transport.Timeout, "the broker stopped answering")) }
	disarm := context.AfterFunc(ctx, drop)
	return func() {
		// Dropping here as well keeps the caller's next attempt off this session.
		if disarm(); ctx.Err() != nil {
			drop()
		}
	}
}
