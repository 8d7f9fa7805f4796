// Package rabbitmq publishes deliveries to a RabbitMQ exchange or queue.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/broker"
)

type protocol struct {
	destination string // names the connection at the broker
}

func (p protocol) Connector(server config.Server) func(*broker.Session) (broker.Publisher, error) {
	return func(session *broker.Session) (broker.Publisher, error) { return open(session, server, p.destination) }
}

// The broker answers an oversized message by closing its channel, with everything
// in flight on it, and does not tell its limit beforehand. So a body larger than
// any it has confirmed goes alone on a trial channel.
type publisher struct {
	session *broker.Session
	conn    *amqp.Connection
	route
	blocked atomic.Bool

	shared     *channel
	provenSize atomic.Int64  // -1 until the first confirmation
	trial      chan *channel // holds nil or an open channel while no trial is running
}

func open(session *broker.Session, server config.Server, destination string) (*publisher, error) {
	u, address, route, clientTLS := server.URL.URL, server.HostPort(), routeOf(server.URL), server.ClientTLS
	if u.Scheme == "amqps" {
		clientTLS = cmp.Or(clientTLS, &tls.Config{})
	}
	socket, err := session.Dial(session.Context(), address, clientTLS)
	if err != nil {
		return nil, err
	}
	conn, err := amqp.Open(socket, amqp.Config{
		SASL:       logins(u, clientTLS),
		Vhost:      route.virtualHost,
		Heartbeat:  10 * time.Second,
		Locale:     "en_US",
		FrameSize:  128 << 10,
		Properties: amqp.Table{"product": "holdfast", "connection_name": "holdfast " + destination},
	})
	switch refusal, refused := errors.AsType[*amqp.Error](err); {
	case errors.Is(err, amqp.ErrVhost), refused && refusal.Code == amqp.NotAllowed:
		return nil, broker.Fail(transport.Unavailable,
			"%s does not let this user into the virtual host, or has no such host", address)
	case refused && refusal.Code == amqp.AccessRefused:
		return nil, broker.Fail(transport.Unavailable, "%s refused the credentials", address)
	case err != nil:
		return nil, broker.Fail(transport.Connect,
			"%s did not complete the AMQP handshake; check the port, amqps:// and any client certificate", address)
	}
	p := &publisher{session: session, conn: conn, route: route, trial: make(chan *channel, 1)}
	p.provenSize.Store(-1)
	p.trial <- nil
	go p.watch(address, conn.NotifyBlocked(make(chan amqp.Blocking, 1)))
	p.shared, err = openChannel(conn)
	return p, err
}

// logins offers the URL's user, or else the client certificate and then AMQP's customary guest.
func logins(u *url.URL, clientTLS *tls.Config) []amqp.Authentication {
	if u.User != nil {
		password, _ := u.User.Password()
		return []amqp.Authentication{&amqp.PlainAuth{Username: u.User.Username(), Password: password}}
	}
	guest := &amqp.PlainAuth{Username: "guest", Password: "guest"}
	if clientTLS != nil && len(clientTLS.Certificates) > 0 {
		return []amqp.Authentication{&amqp.ExternalAuth{}, guest}
	}
	return []amqp.Authentication{guest}
}

// watch runs until the connection closes.
func (p *publisher) watch(address string, blockings <-chan amqp.Blocking) {
	for blocking := range blockings {
		p.blocked.Store(blocking.Active)
	}
	p.session.Drop(broker.Fail(transport.Reset, "lost the connection to %s", address))
}

func (p *publisher) Publish(ctx context.Context, m *transport.Message) error {
	if p.blocked.Load() {
		return broker.NotStored(transport.Unavailable,
			"the broker has blocked publishers: it is short of memory or disk")
	}
	msg, err := publishing(m, p.conn.Config.FrameSize)
	if err != nil {
		return err
	}
	defer p.session.DropIfLate(ctx)()
	size := int64(len(m.Body))
	if size > p.provenSize.Load() {
		select {
		case trial := <-p.trial:
			if size > p.provenSize.Load() {
				return p.publishAlone(ctx, trial, msg)
			}
			p.trial <- trial
		case <-ctx.Done():
			cause := broker.Explain(context.Cause(ctx), transport.Timeout)
			return broker.NotStored(cause.Failure, "waiting for the broker to confirm an earlier message: %s", cause)
		}
	}
	err = p.shared.publish(ctx, p.exchange, p.key, msg)
	if closed, ok := errors.AsType[*amqp.Error](err); ok {
		failure, detail := explain(closed)
		p.session.Drop(broker.Fail(failure, "%s", detail))
	}
	return err
}

func (p *publisher) publishAlone(ctx context.Context, trial *channel, msg *amqp.Publishing) (err error) {
	defer func() { p.trial <- trial }()
	if trial == nil {
		if trial, err = openChannel(p.conn); err != nil {
			return broker.NotStored(transport.Reset, "the broker did not open a channel")
		}
	}
	err = trial.publish(ctx, p.exchange, p.key, msg)
	if err == nil {
		p.provenSize.Store(int64(len(msg.Body)))
	}
	closed, ok := errors.AsType[*amqp.Error](err)
	if !ok {
		return err
	}
	trial = nil
	failure, detail := explain(closed)
	switch {
	case closed.Code == amqp.PreconditionFailed && strings.Contains(closed.Reason, "message size"):
		return broker.NotStored(transport.TooLarge, "a body of %d bytes exceeds the broker's max_message_size",
			len(msg.Body))
	case failure == transport.Unavailable:
		return broker.NotStored(failure, "%s", detail)
	}
	return broker.Fail(failure, "%s", detail)
}

// explain leaves out the broker's own words, which name the user, virtual host and exchange.
func explain(closed *amqp.Error) (transport.Failure, string) {
	switch {
	case closed.Code == amqp.NotFound:
		return transport.Unavailable, "the exchange does not exist"
	case closed.Code == amqp.AccessRefused:
		return transport.Unavailable, "the user may not publish to the exchange"
	case closed.Server:
		return transport.Reset, fmt.Sprintf("the broker closed the channel with code %d", closed.Code)
	}
	return transport.Reset, "lost the connection to the broker"
}
