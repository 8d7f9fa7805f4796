package event

import (
	"cmp"
	"slices"
	"testing"
	"time"
)

// toSameName routes each connection but "gone" to the destination of its name, and filters the type "unwanted".
type toSameName struct{}

func (toSameName) Obstacle(*Delivery) Skip { return "" }

func (toSameName) Route(_ *Request, connection, eventType string) (Route, bool) {
	route := Route{Connection: connection, Destination: connection, Filtered: eventType == "unwanted"}
	return route, connection != "gone"
}

// historyOf numbers the deliveries, and puts those without a connection on "a".
func historyOf(deliveries ...Delivery) *History {
	r := &Request{ID: ID{Seq: 1}}
	for i := range deliveries {
		d := &deliveries[i]
		d.ID, d.Connection, d.Destination = DeliveryID{r.ID, uint32(i)}, cmp.Or(d.Connection, "a"), "a"
	}
	return NewHistory(r, deliveries)
}

func TestSafetyWeighsEveryDeliveryToTheDestination(t *testing.T) {
	dead, queued := Delivery{State: Dead}, Delivery{State: Pending, Stage: Queued}
	for name, c := range map[string]struct {
		again, other Delivery
		want         Safety
	}{
		"neither arrived":        {dead, dead, NeverReached},
		"the other was refused":  {dead, Delivery{State: Dead, Safety: RefusedByDestination}, RefusedByDestination},
		"the other arrived":      {dead, Delivery{State: Delivered}, MaybeProcessed},
		"the other is under way": {dead, queued, MaybeProcessed},
		"both are under way":     {queued, queued, NeverReached},
		"the other is held":      {dead, Delivery{State: Pending, Stage: Held}, NeverReached},
	} {
		siblings, copies := historyOf(c.again, c.other), historyOf(c.again)
		copies.AddCopy(siblings.Deliveries[1:])
		for _, h := range []*History{siblings, copies} {
			if got := h.Safety("a", &h.Deliveries[0]); got != c.want || h.Safety("b", nil) != NeverReached {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
}

func TestWhatAReplayReplaces(t *testing.T) {
	dead, held := Delivery{State: Dead}, Delivery{State: Pending, Stage: Held}
	onA := Task{Op: OpReplay, Connection: "a", Destination: "a", Seen: 2, Safe: true}
	with := func(change func(*Task)) Task { task := onA; change(&task); return task }
	for name, c := range map[string]struct {
		task     Task
		second   Delivery // the first is dead
		replaces int
		skip     Skip
	}{
		"dead and held ones":       {onA, held, 2, ""},
		"not another connection's": {onA, Delivery{State: Dead, Connection: "b"}, 1, ""},
		"one is under way":         {onA, Delivery{State: Pending, Stage: Queued}, 0, SkipOnItsWay},
		"one is new":               {with(func(t *Task) { t.Seen = 1 }), dead, 0, SkipChanged},
		"a retry delivered it":     {onA, Delivery{State: Delivered, Last: Attempt{Number: 1}}, 0, SkipChanged},
		"no longer safe":           {onA, Delivery{State: Delivered, Connection: "b"}, 0, SkipUnsafe},
		"the job's own delivery":   {onA, Delivery{State: Delivered, Connection: "b", Job: "job"}, 1, ""},
		"pointed elsewhere":        {with(func(t *Task) { t.Destination = "b" }), dead, 0, SkipElsewhere},
		"no connection":            {with(func(t *Task) { t.Connection = "gone" }), dead, 0, SkipNoConnection},
		"it would be filtered":     {with(func(t *Task) { t.EventType = "unwanted" }), dead, 0, SkipEventType},
	} {
		h := historyOf(dead, c.second)
		plan, skip := c.task.PlanReplay(h, "job", toSameName{}, time.Unix(1, 0))
		if skip != c.skip || len(plan.Replaces) != c.replaces {
			t.Errorf("%s: %q, replacing %v", name, skip, plan.Replaces)
		}
		d := plan.New
		if skip == "" && (d.ID.N != 2 || d.Stage != Scheduled || !slices.Contains(plan.Replaces, d.Replaces)) {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestRetryAndDiscardLeaveWhatHasMovedOn(t *testing.T) {
	now := time.Unix(1, 0)
	dead := Delivery{State: Dead, Last: Attempt{Number: 1}}
	waiting := Delivery{State: Pending, Stage: Scheduled, Due: now.Add(time.Hour)}
	retried, _ := Retry(dead, "other", now)
	for name, c := range map[string]struct {
		then, now      Delivery
		retry, discard Skip
	}{
		"still dead":      {dead, dead, "", ""},
		"retried":         {dead, retried, SkipChanged, SkipChanged},
		"died again":      {dead, Delivery{State: Dead, Job: "other", Last: Attempt{Number: 2}}, SkipChanged, ""},
		"died by itself":  {waiting, dead, "", ""},
		"came to be due":  {waiting, Delivery{State: Pending, Stage: Scheduled, Due: now}, SkipOnItsWay, ""},
		"arrived by then": {waiting, Delivery{State: Delivered}, SkipChanged, SkipChanged},
	} {
		task := TaskFor(OpRetry, &c.then)
		d, skip := task.Retry(c.now, historyOf(c.now), "job", toSameName{}, now)
		if skip != c.retry || (d.Job == "job") != (skip == "") {
			t.Errorf("%s: a retry gives %q and %+v", name, skip, d)
		}
		if d, skip := task.Discard(c.now, "job"); skip != c.discard || (d.State == Discarded) != (skip == "") {
			t.Errorf("%s: a discard gives %q and %+v", name, skip, d)
		}
	}
}
