// Package push carries deliveries to HTTP and HTTPS destinations.
//
// It keeps its own connections under fasthttp's response parser, because
// an attempt has to know what HostClient does not tell: whether the request left,
// whether its connection had been used before, and what was answered while the
// body was still being written.
package push

import (
	"context"
	"errors"
	"time"

	"golang.org/x/net/http/httpguts"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// staleWithin is how soon a connection that the destination had already dropped
// shows it. One that ends later was in use, and the scheduler decides what follows.
const staleWithin = 2 * time.Second

type client struct {
	dialer        *dial.Dialer
	timeout       time.Duration
	host          string
	target        target
	origin        string // the URL's scheme and host
	signURL       string // the URL that the application believes it has, or ""
	authorization string // from the URL's user and password, or ""
	idle          pool
}

// Open implements transport.Settings.
func (s Settings) Open(destination *config.Destination, _ clock.Clock) transport.Transport {
	u := s.URL.URL
	c := &client{
		dialer:  dial.New(u, s.ClientTLS, s.Proxy),
		timeout: destination.Timeout,
		host:    hostHeader(u),
		target:  newTarget(u),
		origin:  u.Scheme + "://" + hostHeader(u),
		signURL: s.SignURL,
	}
	if u.User != nil {
		c.authorization = dial.BasicAuth(u.User)
	}
	return c
}

func (c *client) Send(ctx context.Context, m *transport.Message) transport.Result {
	if ctx.Err() != nil {
		return transport.Result{Unsent: true}
	}
	if !httpguts.ValidHeaderFieldName(m.Method) { // a method is a token too
		return transport.Result{Failure: transport.Unsendable, Detail: "the method is not valid in HTTP"}
	}
	start := time.Now()
	x := exchanges.Get().(*exchange)
	defer x.release()
	x.timeout, x.deadline = c.timeout, start.Add(c.timeout)
	c.prepare(x, m)

	reached := false
	if conn := c.idle.take(start); conn != nil {
		result := c.roundTrip(x, conn)
		if result.Failure != transport.Reset || x.heard || time.Since(start) > staleWithin {
			return result
		}
		// The destination may have read the request before it hung up, so the attempt must be finished and recorded.
		reached, ctx = true, context.WithoutCancel(ctx)
	}
	conn, err := c.dialer.Dial(ctx, x.deadline)
	if failure, ok := errors.AsType[*dial.Error](err); ok {
		return transport.Result{Failure: failure.Failure, Detail: failure.Detail, Reached: reached}
	}
	if err != nil {
		return transport.Result{Unsent: true}
	}
	return c.roundTrip(x, newConnection(conn))
}

func (c *client) roundTrip(x *exchange, conn *connection) transport.Result {
	result, reusable := x.run(conn)
	if reusable {
		c.idle.put(conn)
	} else {
		conn.abandon()
	}
	return result
}

func (c *client) Close() { c.idle.close() }
