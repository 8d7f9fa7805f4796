package wal

import (
	"encoding/binary"
	"fmt"

	"holdfast/internal/event"
)

// A request's value is the envelope's length in four bytes, the envelope, and
// then a small body, compressed. Listing reads the envelope alone.
const envelopeLengthSize = 4

// keysAndEnvelope is about what a request takes beyond its head and body.
const keysAndEnvelope = 256

func encodeEnvelope(e *encoder, r *event.Request) {
	*e = append(*e, make([]byte, envelopeLengthSize)...)
	e.uint(uint64(r.State))
	e.flags(r.BodyDropped, r.CredentialRemoved, r.NeedsRoute, r.Conflicted, r.Plausible)
	for _, s := range [...]string{
		r.Source, r.Sender, r.EventID, r.EventType, r.Reason,
		r.Secret, r.Credential, r.PublicURL, r.Method, r.Path, r.Query,
	} {
		e.text(s)
	}
	e.time(r.ReceivedAt)
	e.time(r.FirstArrival)
	e.id(r.Original)
	e.id(r.RecoveredFrom)
	e.id(r.BodyKey)
	e.uint(uint64(r.BodySize))
	e.uint(uint64(len(r.Routes)))
	for _, route := range r.Routes {
		e.text(route.Connection)
		e.text(route.Destination)
		e.flags(route.Filtered)
	}
	e.headers(r.Headers)
	e.uint(r.EventDigest)
	e.uint(uint64(len(r.Differences)))
	for _, field := range r.Differences {
		e.text(field)
	}
	e.int(r.Size)
	binary.BigEndian.PutUint32(*e, uint32(len(*e)-envelopeLengthSize))
}

// splitRequest cuts a request's value into its envelope and its compressed body.
func splitRequest(value []byte) (envelope, body []byte) {
	if len(value) < envelopeLengthSize {
		return nil, nil
	}
	size, rest := binary.BigEndian.Uint32(value), value[envelopeLengthSize:]
	if uint64(size) > uint64(len(rest)) {
		return nil, nil
	}
	return rest[:size], rest[size:]
}

func decodeRequest(id event.ID, value []byte) (*event.Request, error) {
	envelope, _ := splitRequest(value)
	d := decoder{rest: string(envelope)}
	r := &event.Request{ID: id, State: event.RequestState(d.uint())}
	d.flags(&r.BodyDropped, &r.CredentialRemoved, &r.NeedsRoute, &r.Conflicted, &r.Plausible)
	for _, s := range [...]*string{
		&r.Source, &r.Sender, &r.EventID, &r.EventType, &r.Reason,
		&r.Secret, &r.Credential, &r.PublicURL, &r.Method, &r.Path, &r.Query,
	} {
		*s = d.text()
	}
	r.ReceivedAt, r.FirstArrival = d.time(), d.time()
	r.Original, r.RecoveredFrom, r.BodyKey = d.id(), d.id(), d.id()
	r.BodySize = int(d.uint())
	for range d.count() {
		route := event.Route{Connection: d.text(), Destination: d.text()}
		d.flags(&route.Filtered)
		r.Routes = append(r.Routes, route)
	}
	r.Headers = d.headers()
	if d.rest != "" { // format 1 ends here
		r.EventDigest = d.uint()
		for range d.count() {
			r.Differences = append(r.Differences, d.text())
		}
	}
	if d.rest != "" {
		r.Size = d.int()
	} else if r.Size = int64(keysAndEnvelope + len(value)); !r.BodyKey.IsZero() {
		r.Size += int64(r.BodySize)
	}
	if d.err != nil || r.State < event.Accepted || r.State > event.Conflicting || r.BodySize < 0 {
		return nil, fmt.Errorf("request %s: %w", id, ErrDamaged)
	}
	return r, nil
}
