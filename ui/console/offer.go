package console

import (
	"strings"

	"holdfast/internal/wire"
)

// offer is what a trace lets a person do with a request or a delivery.
type offer struct {
	Kind   wire.Kind // "" if nothing can be done
	Link   string
	WhyNot string // why the first of the kinds is not possible
}

// firstPossible offers the first of the kinds that would do something.
func (c *Console) firstPossible(v *visit, id string, kinds ...wire.Kind) (o offer, err error) {
	for i, kind := range kinds {
		obstacles, err := c.Ops.Obstacles(v, kind, id)
		if err != nil {
			return o, err
		}
		if len(obstacles) == 0 {
			o.Kind, o.Link = kind, link("/confirm", "kind", string(kind), "id", id)
			break
		}
		if i == 0 {
			o.WhyNot = "No " + string(kind) + " is possible: " + strings.Join(obstacles, "; ") + "."
		}
	}
	return o, nil
}

func (c *Console) requestOffer(v *visit, r *wire.Request) (offer, error) {
	switch {
	case r.State == wire.Handshake || r.RecoveredAs != "":
		return offer{}, nil
	case r.Unrouted:
		return c.firstPossible(v, r.ID, wire.Replay, wire.Discard)
	}
	o, err := c.firstPossible(v, r.ID, wire.Replay)
	for _, route := range r.Routes {
		if route.State == wire.Pending {
			o.WhyNot = "" // its delivery says what it waits for
		}
	}
	return o, err
}

func (c *Console) deliveryOffer(v *visit, d *wire.Delivery) (offer, error) {
	switch {
	case d.Stage == wire.Held, d.State == wire.Dead && d.AttemptCount == 0: // the latter died of a rule
		return c.firstPossible(v, d.ID, wire.Replay, wire.Discard)
	case d.State == wire.Dead:
		return c.firstPossible(v, d.ID, wire.Retry, wire.Replay, wire.Discard)
	case d.NextAttempt.After(c.Clock.Now()):
		return c.firstPossible(v, d.ID, wire.Retry)
	}
	return offer{}, nil
}
