package console

import (
	"cmp"
	"slices"

	"holdfast/internal/wire"
)

type deliveryRow struct {
	wire.Delivery
	Offer offer
}

type traceView struct {
	*wire.TracedRequest
	Timeline   []moment
	Truncated  bool
	Offer      offer
	Deliveries []deliveryRow // of the whole trace
	Shown      bodyView
	Curl       curlCommand
}

// focusOf returns the request that an ID names. For an event ID that is the first accepted, or else the first.
func focusOf(trace wire.Trace, id string) *wire.TracedRequest {
	i := slices.IndexFunc(trace.Requests, func(r wire.TracedRequest) bool {
		return r.ID == id || slices.ContainsFunc(r.Routes, func(route wire.Route) bool { return route.Delivery == id })
	})
	if i < 0 {
		i = slices.IndexFunc(trace.Requests, func(r wire.TracedRequest) bool { return r.State == wire.Accepted })
	}
	return &trace.Requests[max(0, i)]
}

// sharedByEvents reports whether id is the event ID of several events, as under two sources or with two types.
func sharedByEvents(trace wire.Trace, id string) bool {
	focus := focusOf(trace, id)
	return focus.EventID == id && slices.ContainsFunc(trace.Requests, func(r wire.TracedRequest) bool {
		return r.Source != focus.Source ||
			r.State == wire.Accepted && r.ID != focus.ID && r.EventType != focus.EventType
	})
}

// traceAddress is the page that shows all that has an ID.
func traceAddress(trace wire.Trace, id string) string {
	if sharedByEvents(trace, id) {
		return link("/requests", "event_id", id)
	}
	return "/requests/" + focusOf(trace, id).ID
}

func (c *Console) requestTrace(v *visit) error {
	trace, err := c.Ops.Trace(v, v.subject)
	if err != nil {
		return err
	}
	if sharedByEvents(trace, v.subject) {
		return v.redirect(traceAddress(trace, v.subject))
	}
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return err
	}
	r := focusOf(trace, v.subject)
	view := traceView{TracedRequest: r, Truncated: trace.Truncated, Shown: viewBody(&r.RequestDetail, v.arg("view"))}
	if view.Offer, err = c.requestOffer(v, &r.Request); err != nil {
		return err
	}
	source := flow.Source(r.Source)
	view.Curl = curl(&r.RequestDetail, cmp.Or(source.URL, "http://localhost:3000/"))
	for i := range trace.Requests {
		each := &trace.Requests[i]
		view.Timeline = append(view.Timeline, arrival(each, r.ID, source)...)
		for j := range each.Deliveries {
			row := deliveryRow{Delivery: each.Deliveries[j].Delivery}
			if row.Offer, err = c.deliveryOffer(v, &row.Delivery); err != nil {
				return err
			}
			view.Deliveries = append(view.Deliveries, row)
			view.Timeline = append(view.Timeline, c.history(&each.Deliveries[j])...)
		}
	}
	slices.SortStableFunc(view.Timeline, func(a, b moment) int { return a.At.Compare(b.At) })
	live := slices.ContainsFunc(view.Deliveries, func(d deliveryRow) bool { return d.State == wire.Pending })
	return show(c, v, "trace", frame{Title: clip(cmp.Or(r.EventType, r.ID)), Section: "requests", Live: live}, view)
}
