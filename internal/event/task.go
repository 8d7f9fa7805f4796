package event

import (
	"cmp"
	"time"
)

// Op is what a task does. The values are stored.
type Op uint8

// The operations, with what each acts on.
const (
	OpRetry          Op = iota + 1 // a delivery
	OpReplay                       // a request, on a connection
	OpDiscard                      // a delivery
	OpDiscardRequest               // an unrouted or conflicting request
	OpVerify                       // a rejected request
	OpLeave                        // a pending delivery, which goes on without its cancelled job
)

// Task is one thing that a job has selected. It remembers enough of how that was
// found to tell whether someone else has dealt with it since. It is stored as JSON.
type Task struct {
	Op    Op            `json:"o"`
	ID    DeliveryID    `json:"i"`
	State DeliveryState `json:"s,omitempty"` // of the delivery that was chosen; 0 if a request was
	// Seen is how many attempts the delivery had or, for a replay, how many deliveries the request had.
	Seen        int    `json:"n,omitempty"`
	Job         string `json:"j,omitempty"` // that last sent the delivery
	Connection  string `json:"c,omitempty"`
	Sent        int    `json:"d,omitempty"`  // see History.Sent
	Destination string `json:"to,omitempty"` // that was counted
	EventType   string `json:"t,omitempty"`  // of a replay, if it is no longer the one that is stored
	Safe        bool   `json:"k,omitempty"`  // it was counted as safe to send, and is sent only while it is
	InDoubt     bool   `json:"u,omitempty"`  // the delivery was so already when it was chosen
}

// TaskFor returns a task for d as it stands.
func TaskFor(op Op, d *Delivery) Task {
	return Task{
		Op: op, ID: d.ID, State: d.State, Seen: d.Last.Number, Job: d.Job, Sent: d.sent(), Destination: d.Destination,
		InDoubt: d.InDoubt(),
	}
}

// Skip is why a job passes something over, in the words that an operator sees. "" says that it does not.
type Skip string

// The reasons that can arise between a task's selection and its turn.
const (
	SkipGone         Skip = "no longer stored"
	SkipDamaged      Skip = "damaged on disk"
	SkipChanged      Skip = "dealt with since it was selected"
	SkipOnItsWay     Skip = "already on its way"
	SkipFiltered     Skip = "filtered, so only a replay can send it"
	SkipNoConnection Skip = "no connection for it in the configuration"
	SkipElsewhere    Skip = "its connection leads to another destination now"
	SkipEventType    Skip = "no connection takes its event type"
	SkipUnsafe       Skip = "counted as safe, but may have been processed since"
)

// Routing is what a task needs to know of the configuration. Its methods do no I/O.
type Routing interface {
	// Obstacle says why there is no way to send d, if there is none.
	Obstacle(d *Delivery) Skip
	// Route returns the route that a connection would give r, if it belongs to r's source.
	Route(r *Request, connection, eventType string) (Route, bool)
}

// Retryable says why a retry would do nothing for d.
func Retryable(d *Delivery, routing Routing, now time.Time) Skip {
	if d.State == Filtered {
		return SkipFiltered
	}
	skip := routing.Obstacle(d)
	if skip == "" && d.State == Pending && (d.Stage != Scheduled || !d.Due.After(now)) {
		return SkipOnItsWay
	}
	return skip
}

// Retry returns d as t leaves it, or else why t is passed over.
func (t *Task) Retry(d Delivery, h *History, job string, routing Routing, now time.Time) (Delivery, Skip) {
	if d.InDoubt() && !t.InDoubt { // it may have been discarded since it was chosen
		return d, SkipDamaged
	}
	unchanged := d.State == t.State && d.Last.Number == t.Seen
	// One that was waiting may since have failed again by itself, which is no reason to pass it over.
	stillFailing := t.State == Pending && d.Job == t.Job && d.Unfinished()
	if !unchanged && !stillFailing || t.State != Pending && d.Job != t.Job {
		return d, SkipChanged
	}
	skip := cmp.Or(Retryable(&d, routing, now), t.checkSafety(h, job, &d))
	if skip == "" {
		d, _ = Retry(d, job, now)
	}
	return d, skip
}

// checkSafety refuses a task that was counted as safe and no longer is. The job's own deliveries were
// counted together, so they do not weigh against it. chosen is the delivery that t names, or nil.
func (t *Task) checkSafety(h *History, job string, chosen *Delivery) Skip {
	if t.Safe && h.safetyApartFrom(job, t.Destination, chosen) == MaybeProcessed {
		return SkipUnsafe
	}
	return ""
}

// Discard returns d as t leaves it, or else why t is passed over.
// A dead letter that someone has retried since is no longer the one that was chosen.
func (t *Task) Discard(d Delivery, job string) (Delivery, Skip) {
	if d.State != Dead && (d.State != Pending || t.State != Pending) {
		return d, SkipChanged
	}
	d, _ = Discard(d, job)
	return d, ""
}

// Leave returns d as it goes on without its job, or else why t is passed over.
func (t *Task) Leave(d Delivery, job string) (Delivery, Skip) {
	if d.State != Pending || d.Job != job {
		return d, SkipChanged
	}
	d.Job = ""
	return d, ""
}

// Replay is what a replay does to a request.
type Replay struct {
	New      Delivery     // pending, and due
	Filtered bool         // New ends at once, since its connection does not take the event type
	Replaces []DeliveryID // the unfinished deliveries that end in its favour
}

// PlanReplay returns what t does to h's request, or else why it is passed over.
func (t *Task) PlanReplay(h *History, job string, routing Routing, now time.Time) (Replay, Skip) {
	r := h.Request
	route, connected := routing.Route(r, t.Connection, cmp.Or(t.EventType, r.EventType))
	switch {
	case !connected:
		return Replay{}, SkipNoConnection
	case t.Destination != "" && t.Destination != route.Destination:
		return Replay{}, SkipElsewhere
	case h.Sent(t.Connection) > t.Sent: // by a retry
		return Replay{}, SkipChanged
	}
	fresh := Delivery{
		ID: DeliveryID{Request: r.ID}, Source: r.Source, Connection: route.Connection, Destination: route.Destination,
		Replay: true, Size: r.Size,
	}
	if n := len(h.Deliveries); n > 0 {
		fresh.ID = h.Deliveries[n-1].ID.Next()
	}
	var replaces []DeliveryID
	var chosen *Delivery
	for _, i := range h.Near(t) {
		d := &h.Deliveries[i]
		if t.State != 0 && d.ID == t.ID {
			chosen = d
		}
		switch {
		case d != chosen && d.Connection != t.Connection, d.State == Filtered:
		case i >= t.Seen, d == chosen && d.State != t.State && d.State != Dead:
			return Replay{}, SkipChanged
		case d.State == Dead, d.Stage == Held, d == chosen && d.State == Pending && d.Job == t.Job:
			replaces, fresh.Replaces = append(replaces, d.ID), d.ID
			if d.State == Pending && d.Connection == t.Connection {
				fresh.OrderKey = d.OrderKey // until it is routed, or those behind would go in between
			}
		case d.State == Pending:
			return Replay{}, SkipOnItsWay
		}
	}
	if route.Filtered && len(replaces) > 0 {
		return Replay{}, SkipEventType
	}
	if skip := t.checkSafety(h, job, chosen); skip != "" {
		return Replay{}, skip
	}
	fresh, _ = Retry(fresh, job, now)
	return Replay{fresh, route.Filtered, replaces}, ""
}

// Overtaken reports whether what t selected has certainly been delivered or discarded since.
func (t *Task) Overtaken(h *History) bool {
	d := h.Find(t.ID)
	if d != nil && t.State != 0 && d.State != t.State && (d.State == Delivered || d.State == Discarded) {
		return true
	}
	return t.Op == OpReplay && h.Sent(t.Connection) > t.Sent
}
