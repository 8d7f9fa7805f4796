package event

import "slices"

// History is every delivery of an event: one request's, replays included, and those of the
// other requests that carry the same event. A request may have thousands, so they are indexed.
type History struct {
	Request    *Request
	Deliveries []Delivery // the request's own, by number
	// OriginalRemoved says that retention took the request that this one repeats, which had therefore finished.
	OriginalRemoved bool

	onConnection, toDestination map[string][]int       // places in Deliveries
	ofCopies                    map[string][]*Delivery // by destination
}

// NewHistory starts a history with all of a request's deliveries, which it keeps.
func NewHistory(r *Request, deliveries []Delivery) *History {
	h := &History{Request: r, Deliveries: deliveries}
	h.onConnection, h.toDestination = map[string][]int{}, map[string][]int{}
	for i := range deliveries {
		h.index(i)
	}
	return h
}

func (h *History) index(i int) {
	d := &h.Deliveries[i]
	h.onConnection[d.Connection] = append(h.onConnection[d.Connection], i)
	h.toDestination[d.Destination] = append(h.toDestination[d.Destination], i)
}

// AddCopy adds the deliveries of the request's original, or of another duplicate.
func (h *History) AddCopy(deliveries []Delivery) {
	if h.ofCopies == nil {
		h.ofCopies = map[string][]*Delivery{}
	}
	for i := range deliveries {
		d := &deliveries[i]
		h.ofCopies[d.Destination] = append(h.ofCopies[d.Destination], d)
	}
}

// Put notes a change to one of the request's deliveries, or a new last one.
func (h *History) Put(d Delivery) {
	if old := h.Find(d.ID); old != nil {
		*old = d
		return
	}
	h.Deliveries = append(h.Deliveries, d)
	h.index(len(h.Deliveries) - 1)
}

// Find returns one of the request's deliveries, or nil.
func (h *History) Find(id DeliveryID) *Delivery {
	if i, found := h.place(id); found {
		return &h.Deliveries[i]
	}
	return nil
}

func (h *History) place(id DeliveryID) (int, bool) {
	return slices.BinarySearchFunc(h.Deliveries, id, func(d Delivery, id DeliveryID) int { return d.ID.Compare(id) })
}

// Near returns, in order, the places in Deliveries of those that bear on a task:
// the ones on its connection or to its destination, and the one that it names.
func (h *History) Near(t *Task) []int {
	places := slices.Concat(h.onConnection[t.Connection], h.toDestination[t.Destination])
	if i, found := h.place(t.ID); found {
		places = append(places, i)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Sent is a number that grows whenever the request is delivered on a connection, whatever the clock does.
func (h *History) Sent(connection string) (n int) {
	for _, i := range h.onConnection[connection] {
		n += h.Deliveries[i].sent()
	}
	return n
}

func (d *Delivery) sent() int {
	if d.State == Delivered {
		return d.Last.Number
	}
	return 0
}

// Safety says whether sending the event to a destination can repeat an effect there.
// again is the delivery that would be sent again or replaced, or nil.
func (h *History) Safety(destination string, again *Delivery) Safety {
	return h.safetyApartFrom("", destination, again)
}

// safetyApartFrom leaves out the deliveries that a job was the last to send, unless job is "".
func (h *History) safetyApartFrom(job, destination string, again *Delivery) (worst Safety) {
	if h.OriginalRemoved {
		return MaybeProcessed
	}
	weigh := func(d *Delivery) {
		// One that is on its way can arrive at any moment. That says nothing against another that is, too.
		overtakes := d.State == Pending && d.Stage != Held && (again == nil || again.State != Pending)
		switch {
		case job != "" && d.Job == job:
		case d.State == Delivered || overtakes:
			worst = MaybeProcessed
		default:
			worst = max(worst, d.Safety)
		}
	}
	for _, i := range h.toDestination[destination] {
		weigh(&h.Deliveries[i])
	}
	for _, d := range h.ofCopies[destination] {
		weigh(d)
	}
	return worst
}
