package console

import (
	"strings"

	"holdfast/internal/api"
)

// offer is what a trace lets a person do with a request or a delivery.
type offer struct {
	Kind   api.Kind // "" if nothing can be done
	Link   string
	WhyNot string // the first kind that was asked about
}

// firstPossible offers the first of the kinds that would do something.
func (c *Console) firstPossible(v *visit, id string, kinds ...api.Kind) (o offer, err error) {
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

func (c *Console) requestOffer(v *visit, r *api.Request) (offer, error) {
	switch {
	case r.State == api.Handshake || r.RecoveredAs != "":
		return offer{}, nil
	case r.Unrouted:
		return c.firstPossible(v, r.ID, api.Replay, api.Discard)
	}
	o, err := c.firstPossible(v, r.ID, api.Replay)
	for _, route := range r.Routes {
		if route.State == api.Pending {
			o.WhyNot = "" // its delivery says what it waits for
		}
	}
	return o, err
}

func (c *Console) deliveryOffer(v *visit, d *api.Delivery) (offer, error) {
	switch {
	case d.Stage == api.Held:
		return c.firstPossible(v, d.ID, api.Replay, api.Discard)
	case d.State == api.Dead && d.AttemptCount == 0: // it died of a rule
		return c.firstPossible(v, d.ID, api.Replay, api.Discard)
	case d.State == api.Dead:
		return c.firstPossible(v, d.ID, api.Retry, api.Replay, api.Discard)
	case d.NextAttempt.After(c.Clock.Now()):
		return c.firstPossible(v, d.ID, api.Retry)
	}
	return offer{}, nil
}
