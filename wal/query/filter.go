// Package query finds requests and deliveries in the store, a bounded slice at a time.
package query

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/route"
	"holdfast/internal/wire"
)

// Filter is a wire.Filter that has been checked. The zero value matches everything.
type Filter struct {
	wire.Filter
	since, until time.Time
	eventType    *route.Rule // for its patterns, so that they mean what a connection's do
	low, high    int         // of the status, when it is a number

	config       *config.Config // set if Source is one of its sources
	earlierNames []string       // of that source
}

func invalid(format string, args ...any) error { return wire.Errorf(wire.CodeInvalid, format, args...) }

// Parse checks typed. Relative times count back from now, and dates are in its zone.
func Parse(typed wire.Filter, now time.Time) (f Filter, err error) {
	f.Filter = typed
	for _, field := range f.Fields() {
		name := field.Value
		if name == &f.Cause || name == &f.Contains { // in which white space counts
			continue
		}
		// Taken as no filter, a blank would widen a bulk change.
		if *name != "" && strings.TrimSpace(*name) == "" {
			return f, invalid("a filter's value is only white space")
		}
		*name = strings.TrimSpace(*name)
	}
	f.State = strings.ToLower(f.State)
	if f.State != "" && !slices.Contains(wire.States(), f.State) {
		return f, invalid("state: %.64q is not a state; a request is %s, and a delivery is %s",
			f.State, strings.Join(wire.RequestStates(), ", "), strings.Join(wire.DeliveryStates(), ", "))
	}
	if f.since, err = parseBound(f.Since, now, wire.Since); err != nil {
		return f, invalid("since: %v", err)
	}
	if f.until, err = parseBound(f.Until, now, wire.Until); err != nil {
		return f, invalid("until: %v", err)
	}
	if f.Until != "" && !f.since.Before(f.until) {
		return f, invalid("since (%s) is not before until (%s)",
			f.since.Format(time.RFC3339), f.until.Format(time.RFC3339))
	}
	if f.EventType != "" {
		if f.eventType, err = route.Compile(route.Spec{Events: []string{f.EventType}}); err != nil {
			return f, invalid("%v", err)
		}
	}
	return f, f.parseStatus()
}

func (f *Filter) parseStatus() error {
	if f.Status == "" || f.Status[0] < '0' || f.Status[0] > '9' {
		return nil
	}
	f.low, _ = strconv.Atoi(f.Status)
	f.high = f.low
	if strings.EqualFold(f.Status[1:], "xx") {
		f.low = int(f.Status[0]-'0') * 100
		f.high = f.low + 99
	}
	if f.low < 100 || f.high > 999 {
		return invalid("status: %.64q is not a status such as 503, a class such as 5xx or a failure such as timeout",
			f.Status)
	}
	return nil
}

// parseBound reads an age such as 2h, or what wire.ParseReading does. "" is the zero time.
func parseBound(text string, now time.Time, bound wire.Bound) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := config.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-age), nil
	}
	if t, ok := wire.ParseReading(text, now, bound); ok {
		return t, nil
	}
	return time.Time{}, invalid("%.64q is not a time; write an age such as 2h, or a time such as "+
		"14:30, 2027-01-02, 2027-01-02 14:30 or 2027-01-02T14:30:00Z", text)
}

// FollowRenames makes Source, if c has it, mean that source under whatever name a request
// arrived, and no other that once had its name. Any other name means the name as stored.
func (f *Filter) FollowRenames(c *config.Config) {
	if c.Sources[f.Source] != nil {
		f.config, f.earlierNames = c, c.EarlierNames(f.Source)
	}
}

// mayBeSource reports whether requests stored under a name may be of f's source.
func (f *Filter) mayBeSource(name string) bool {
	return is(f.Source, name) || slices.Contains(f.earlierNames, name)
}

// sourceNames returns the names that f's source may have stored requests under, or none for any source.
func (f *Filter) sourceNames() []string {
	if f.Source == "" {
		return nil
	}
	return append([]string{f.Source}, f.earlierNames...)
}

func (f *Filter) matchesSource(r *event.Request) bool {
	return f.mayBeSource(r.Source) &&
		(f.config == nil || f.config.SourceOf(r.Source, r.ID.Time()) == f.config.Sources[f.Source])
}

// NotAfter leaves out what arrived after t.
func (f *Filter) NotAfter(t time.Time) {
	if end := t.Add(time.Nanosecond); f.until.IsZero() || end.Before(f.until) {
		f.until = end
	}
}

func (f *Filter) hasRequestState() bool { return slices.Contains(wire.RequestStates(), f.State) }

// AsksOutcome reports whether f depends on what became of a delivery.
func (f *Filter) AsksOutcome() bool {
	return f.State != "" && !f.hasRequestState() || f.Status != "" || f.Cause != "" || f.Job != ""
}

func (f *Filter) asksDeliveries() bool {
	return f.AsksOutcome() || f.Destination != "" || f.Connection != ""
}

func is(wanted, actual string) bool { return wanted == "" || wanted == actual }

// matchesEnvelope leaves Unrouted and Contains to the caller, since they need further reads.
func (f *Filter) matchesEnvelope(r *event.Request) bool {
	return f.matchesSource(r) && is(f.EventID, r.EventID) &&
		(!f.hasRequestState() || f.State == wire.Unrouted || f.State == r.State.String()) &&
		!r.ReceivedAt.Before(f.since) && (f.until.IsZero() || r.ReceivedAt.Before(f.until)) &&
		(f.eventType == nil || f.eventType.Matches(r.EventType))
}

// MatchesDelivery applies the fields of f that describe a delivery.
func (f *Filter) MatchesDelivery(d *event.Delivery) bool {
	state := f.hasRequestState() || is(f.State, d.State.String()) || f.State == wire.Held && d.Stage == event.Held
	status := f.Status == "" || strings.EqualFold(f.Status, d.Last.Failure) ||
		f.low > 0 && f.low <= d.Last.Status && d.Last.Status <= f.high
	return state && status &&
		is(f.Destination, d.Destination) && is(f.Connection, d.Connection) && is(f.Cause, d.Cause) && is(f.Job, d.Job)
}
