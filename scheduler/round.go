package scheduler

import (
	"cmp"
	"errors"
	"slices"

	"holdfast/internal/route"
	"holdfast/wal"
)

// causeFilter is the Cause of a delivery that its connection's filter left out.
const causeFilter = "filter was false"

// round is the deliveries that a router hands to jq together.
type round struct {
	lane   *lane
	plan   *plan
	window *window
	router *router

	rule   *route.Rule
	items  []item // claimed
	inputs []route.Input
	bytes  int
	large  *largeBody // at most one, so that a round never waits for memory while it holds some
}

// errNextRound says that a delivery cannot be in this round.
var errNextRound = errors.New("left for the next round")

// run decides some of items. The router's next round waits until the decisions
// are stored, so that order keys are joined in order and outputs cannot pile up.
func (b *round) run(items []item) {
	l := b.lane
	rest, readErr := b.gather(items)
	var outcomes []route.Outcome
	var jqErr error
	if len(b.items) > 0 {
		outcomes, jqErr = b.rule.DecideSome(b.plan.carrier.ctx, b.inputs)
	}
	b.inputs = nil
	l.largeBodies.free(b.large, &l.bodyBytes)

	l.mu.Lock()
	defer l.mu.Unlock()
	decisions := b.follow(outcomes)
	end := func(stored int, err error) { b.end(stored, rest, cmp.Or(err, jqErr, readErr)) }
	// If the window was replaced, nothing is stored: an earlier delivery may have to join its order key first.
	if len(decisions) == 0 || l.window != b.window {
		end(0, nil)
		return
	}
	l.store.Decide(decisions, func(stored int, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		end(stored, err)
	})
	l.advance()
}

// gather returns the items that it has not come to.
func (b *round) gather(items []item) (rest []item, err error) {
	for ; len(items) > 0 && b.large == nil && b.bytes < 4*smallBody; items = items[1:] {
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
	l := b.lane
	if it.connection == "" {
		if err := l.findConnection(it); b.mustWaitOut(err) {
			return err
		} else if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.setAside(b.window, *it, err)
			return nil
		}
	}
	if it.connection != b.router.connection {
		return nil
	}
	if claimed, err := b.claim(*it); !claimed {
		return err
	}
	f, included, err := b.include(it)
	if !included {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.finish(*it, f)
		l.advance()
	}
	return err
}

// mustWaitOut reports whether those behind a delivery that could not be read wait for it, as they might share its key.
func (b *round) mustWaitOut(err error) bool {
	return b.plan.expressions[b.router.connection].ordered && mayPass(err)
}

func (b *round) claim(it item) (bool, error) {
	l := b.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window != b.window || l.claims.stopRouter(it) {
		return false, errNextRound
	}
	return l.claims.take(it), nil
}

// include keeps a claimed delivery for jq, or else returns its fate.
func (b *round) include(it *item) (f fate, included bool, err error) {
	l := b.lane
	defer l.contain(it.ID, &f)
	var d loaded
	err = l.load(b.plan, *it, &d)
	if b.large = d.large; b.mustWaitOut(err) {
		return fate{}, false, err
	}
	if f, goesOn := l.check(b.plan, *it, &d, err); !goesOn {
		return f, false, nil
	}
	switch it.request = d.request; {
	case !d.needsExpressions():
		return fate{next: pastRouter}, false, nil
	case b.rule != nil && b.rule != d.course.Rule: // one of them is a former rule
		return fate{}, false, errNextRound
	}
	b.inputs = append(b.inputs, d.input())
	b.rule, b.items, b.bytes = d.course.Rule, append(b.items, *it), b.bytes+d.request.BodySize
	return fate{}, true, nil
}

// follow finishes the items whose outcomes leave no decision to store, and returns the others' decisions.
// Afterwards b.items holds the items with a decision, then those that jq did not reach. The caller holds mu.
func (b *round) follow(outcomes []route.Outcome) (decisions []wal.Decision) {
	var decided []item
	for i, o := range outcomes {
		it := b.items[i]
		if f, final := fateOf(it, o); final {
			b.lane.finish(it, f)
			continue
		}
		decision := wal.Decision{ID: it.ID, OrderKey: o.Decision.OrderKey}
		if output := o.Decision.Output; output != nil {
			decision.Transformed, decision.ContentType, decision.Body = true, output.ContentType, output.Body
		}
		it.request = nil
		decisions, decided = append(decisions, decision), append(decided, it)
	}
	b.items = append(decided, b.items[len(outcomes):]...)
	return decisions
}

// fateOf returns what an outcome means for an item, unless a transform's output or an order key must be stored first.
func fateOf(it item, o route.Outcome) (_ fate, final bool) {
	switch {
	case o.Failure != nil:
		return dies(it.ID, o.Failure.Cause(), o.Failure.Message), true
	case o.Decision.Filtered:
		return fate{change: wal.Filter{ID: it.ID, Cause: causeFilter}}, true
	case o.Decision.OrderKey != "":
		return fate{}, it.drawn // a probe is out of turn, and must not join a key
	}
	return fate{next: pastRouter}, o.Decision.Output == nil
}

// end gives the router back all but the first stored of b.items, and then rest. The caller holds mu.
func (b *round) end(stored int, rest []item, failure error) {
	l := b.lane
	for _, it := range b.items {
		l.finish(it, fate{})
	}
	if l.window == b.window {
		b.router.endRound(slices.Concat(b.items[stored:], rest), failure, l.clock.Uptime())
		if failure != nil {
			l.log.Error("cannot run a connection's expressions; its deliveries stay pending",
				"connection", b.router.connection, "error", failure)
		}
	}
	l.advance()
}
