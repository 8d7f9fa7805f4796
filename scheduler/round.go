package scheduler

import (
	"errors"

	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/internal/route"
)

// roundSize bounds a round. Crossing to a jq process costs far more than a simple expression does.
const roundSize = 64

// round is the claimed deliveries that a router hands to jq together.
type round struct {
	lane   *lane
	plan   *plan
	router *router

	rule       *route.Rule
	items      []item
	inputs     []route.Input
	unreserves []func()
	bytes      int
	large      bool // it holds a large body, and so must not wait for room for another
}

// errNextRound says that a delivery cannot be in this round.
var errNextRound = errors.New("left for the next round")

// gather returns the items that it has not come to.
func (b *round) gather(items []item) (rest []item, err error) {
	for ; len(items) > 0 && !b.large && b.bytes < 4*smallBody; items = items[1:] {
		if err := b.add(&items[0]); errors.Is(err, errNextRound) {
			break
		} else if err != nil {
			return items, err
		}
	}
	return items, nil
}

// add takes an item into the round, or is otherwise done with it, unless it returns an error.
func (b *round) add(it *item) error {
	l, p := b.lane, b.plan
	// Behind a delivery that cannot be read for now, the others wait only if they might share its key.
	ordered := p.expressions[b.router.connection].ordered
	if it.connection == "" {
		d, err := l.store.Delivery(it.id)
		if ordered && mayPass(err) {
			return err
		}
		if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.setAside(*it, err)
			return nil
		}
		if it.connection = d.Connection; d.Connection != b.router.connection {
			return nil
		}
	}
	if claimed, err := b.claim(*it); !claimed {
		return err
	}
	defer l.contain(*it)
	d, r, unreserve, err := l.read(p, *it)
	if b.unreserves = append(b.unreserves, unreserve); r != nil {
		b.bytes, b.large = b.bytes+r.BodySize, r.BodySize > smallBody
	}
	if ordered && mayPass(err) {
		l.release(it.id)
		return err
	}
	if !l.stands(p, *it, &d.Delivery, err) {
		return nil
	}
	it.request = r
	return b.include(*it, &d.Delivery)
}

func (b *round) claim(it item) (bool, error) {
	l := b.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.routers[b.router.connection] != b.router || l.mustWait(it) {
		return false, errNextRound
	}
	return l.activate(it), nil
}

// include keeps a claimed delivery for jq, or else sees to the claim.
func (b *round) include(it item, d *event.Delivery) error {
	course, hold := lineage.CourseOf(b.plan.config, d)
	switch {
	case hold != nil:
		b.lane.hold(b.plan, it)
	case d.Routed:
		b.pass(it)
	case b.rule != nil && b.rule != course.Rule: // one of them is a former rule
		b.lane.release(it.id)
		return errNextRound
	default:
		if in, taken := b.lane.input(it, course, d, it.request); taken && !course.Rule.HasExpressions() {
			b.pass(it)
		} else if taken {
			b.rule, b.items, b.inputs = course.Rule, append(b.items, it), append(b.inputs, in)
		}
	}
	return nil
}

// pass hands the lane a delivery that may be sent as it is.
func (b *round) pass(it item) {
	it.routed = true
	b.lane.putBack(it, 0)
}

// decide returns the items that jq has not come to, which are still claimed.
func (b *round) decide() (undecided []item, err error) {
	var outcomes []route.Outcome
	if len(b.items) > 0 {
		outcomes, err = b.rule.DecideSome(b.plan.carrier.ctx, b.inputs)
	}
	for i, o := range outcomes {
		if b.lane.follow(b.items[i], o) {
			b.pass(b.items[i])
		}
	}
	for _, unreserve := range b.unreserves {
		unreserve()
	}
	return b.items[len(outcomes):], err
}
