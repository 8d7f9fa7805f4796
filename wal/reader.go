package wal

import (
	"errors"
	"fmt"
	"iter"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// reader holds the reads that a Store and a txn share. A txn sees its own writes.
type reader struct {
	from engine.Reader
	// redact is Options.Redact. The writer has none, since it accounts for requests as they are stored.
	redact func(*event.Request)
}

func (r reader) decodeRequest(id event.ID, value []byte) (*event.Request, error) {
	request, err := decodeRequest(id, value)
	if err == nil && r.redact != nil {
		r.redact(request)
	}
	return request, err
}

// get lends the value under k to use.
func (r reader) get(k key, use func(value []byte) error) error { return r.from.Get(k, use) }

func (r reader) has(k key) (bool, error) {
	err := r.get(k, func([]byte) error { return nil })
	return err == nil, unlessNotFound(err)
}

func unlessNotFound(err error) error { return engine.UnlessNotFound(err) }

// row is valid until the scan moves on.
type row struct {
	key, value []byte
}

// scan yields the keys from low up to but not including high. An error is the last thing it yields.
func (r reader) scan(low, high key, backwards bool) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		err := r.from.Scan(low, high, backwards, func(k, value []byte) bool { return yield(row{k, value}, nil) })
		if err != nil {
			yield(row{}, err)
		}
	}
}

func (r reader) under(prefix key) iter.Seq2[row, error] { return r.scan(prefix, prefix.end(), false) }

// firstRequest returns the ID that a scan of the log from low on meets first, or the zero ID.
func (r reader) firstRequest(low event.ID, backwards bool) (id event.ID, err error) {
	err = r.from.Scan(requestKey(low), key{spaceRequest + 1}, backwards, func(k, _ []byte) bool {
		id = lastRequest(k)
		return false
	})
	return id, err
}

// Request returns a request without its body.
func (r reader) Request(id event.ID) (request *event.Request, err error) {
	err = r.get(requestKey(id), func(value []byte) (err error) {
		request, err = r.decodeRequest(id, value)
		return err
	})
	return request, err
}

// Delivery returns a delivery as it stands.
func (r reader) Delivery(id event.DeliveryID) (event.Delivery, error) {
	d, err := r.changedDelivery(id)
	if !errors.Is(err, ErrNotFound) {
		return d, err
	}
	request, err := r.Request(id.Request)
	if err != nil {
		return event.Delivery{}, err
	}
	return newDeliveryByID(request, id)
}

// DeliveryOf is Delivery for a caller that has the request already.
func (r reader) DeliveryOf(request *event.Request, id event.DeliveryID) (event.Delivery, error) {
	d, err := r.changedDelivery(id)
	if !errors.Is(err, ErrNotFound) {
		return d, err
	}
	if err := r.stillStored(request); err != nil {
		return event.Delivery{}, err
	}
	return newDeliveryByID(request, id)
}

// stillStored tells a delivery that has no record yet from one whose record
// retention has just removed, so it comes after the look for that record.
func (r reader) stillStored(request *event.Request) error {
	return r.get(requestKey(request.ID), func([]byte) error { return nil })
}

func newDeliveryByID(r *event.Request, id event.DeliveryID) (event.Delivery, error) {
	if uint64(id.N) >= uint64(len(r.Routes)) {
		return event.Delivery{}, ErrNotFound
	}
	return r.NewDelivery(int(id.N)), nil
}

func (r reader) changedDelivery(id event.DeliveryID) (d event.Delivery, err error) {
	err = r.get(deliveryKey(id), func(value []byte) (err error) {
		d, err = decodeDelivery(id, value)
		return err
	})
	return d, err
}

// Deliveries returns all of a request's deliveries, replays included, by number.
func (r reader) Deliveries(request *event.Request) ([]event.Delivery, error) {
	deliveries := make([]event.Delivery, len(request.Routes))
	for n := range deliveries {
		deliveries[n] = request.NewDelivery(n)
	}
	recorded := false
	for row, err := range r.under(newKey(spaceDelivery).request(request.ID)) {
		recorded = true
		if err != nil {
			return nil, err
		}
		d, err := decodeDelivery(lastDelivery(row.key), row.value)
		switch {
		case err != nil:
			return nil, err
		case int(d.ID.N) < len(request.Routes):
			deliveries[d.ID.N] = d
		default:
			deliveries = append(deliveries, d)
		}
	}
	if !recorded && len(deliveries) > 0 {
		if err := r.stillStored(request); err != nil {
			return nil, unlessNotFound(err)
		}
	}
	return deliveries, nil
}

// Linked returns up to limit of a request's duplicates and conflicts, or of the requests
// recovered from a rejected one, oldest first and starting above after.
func (r reader) Linked(id, after event.ID, limit int) ([]event.ID, error) {
	return requestsIn(r.scan(linkKey(id, after.Next()), newKey(spaceLink).request(id).end(), false), limit)
}

// requestsIn returns the request IDs that the first limit keys end with.
func requestsIn(rows iter.Seq2[row, error], limit int) (ids []event.ID, _ error) {
	for row, err := range rows {
		if err != nil || len(ids) == limit {
			return ids, err
		}
		ids = append(ids, lastRequest(row.key))
	}
	return ids, nil
}

// Unrouted reports whether a request still waits for a person to route or discard it.
func (r reader) Unrouted(request *event.Request) (bool, error) {
	if !request.NeedsRoute {
		return false, nil
	}
	return r.has(unroutedBucket(request).member(event.DeliveryID{Request: request.ID}))
}

// Output returns the stored result of a delivery's transform.
func (r reader) Output(id event.DeliveryID) (contentType string, body []byte, err error) {
	err = r.get(outputKey(id), func(value []byte) error {
		d := decoder{rest: string(value)}
		contentType, body = d.text(), []byte(d.rest)
		return d.err
	})
	if err != nil {
		err = fmt.Errorf("output of %s: %w", id, err)
	}
	return contentType, body, err
}
