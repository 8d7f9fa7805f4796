package wal

import "time"

// Now reads the store's clock, by which IDs, due times and windows are
// reckoned. It follows the wall clock forwards; when that steps back, or starts
// in the past, it runs on at the rate of real time, so nothing is stranded.
func (s *Store) Now() time.Time {
	wall := s.clock.Now().UnixNano()
	uptime := int64(s.clock.Uptime())
	for {
		epoch := s.epoch.Load()
		if wall-uptime <= epoch || s.epoch.CompareAndSwap(epoch, wall-uptime) {
			return time.UnixMicro((max(epoch, wall-uptime) + uptime) / 1000)
		}
	}
}

// Wall converts a time on the store's clock, such as a Due, for showing to a person.
func (s *Store) Wall(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-s.Now().Sub(s.clock.Now()).Truncate(time.Second))
}

// noteLead keeps the most that any request's ID has run ahead of its ReceivedAt.
func (s *Store) noteLead(r *Request) {
	if lead := int64(r.ID.Time().Sub(r.ReceivedAt)); lead > s.maxLead.Load() {
		s.maxLead.Store(lead)
	}
}

// Between returns a span that holds every request received from since to
// until; a zero time leaves that end open. It may hold a few others.
func (s *Store) Between(since, until time.Time) Span {
	// The lead is measured from whole milliseconds, and two clocks are read a moment apart.
	const slack = 2 * time.Millisecond
	var span Span
	if !since.IsZero() {
		span.Low.Request = FirstID(since.Add(-slack))
	}
	if !until.IsZero() {
		span.High.Request = FirstID(until.Add(time.Duration(s.maxLead.Load())).Add(slack)).Next()
	}
	return span
}
