package wal

import "holdfast/internal/event"

// Bounds on one step of the sweep, and so on how long it holds up ingest.
const (
	stepBytes   = 4 << 20
	stepDeletes = 4096
)

// examined is a request as the sweep read it, away from the writer.
type examined struct {
	*event.Request
	deliveries []event.Delivery
	digest     uint64 // of its stored deliveries
	size       int64
	unspared   bool // it is worth sparing, but there is no room for it
}

// examine reads one step's requests, from low up to but not including high, with their deliveries.
func (p *sweepPass) examine(low, high event.ID) ([]*examined, error) {
	var batch []*examined
	room := min(p.limit-p.Bytes, stepBytes)
	if p.Read > p.Removed { // a small limit must not mean small steps over what stays
		room = max(room, p.store.engine.MemTableSize()/4)
	}
	for row, err := range p.store.scan(requestKey(low), requestKey(high), false) {
		if err != nil {
			return nil, err
		}
		r, err := decodeRequest(lastRequest(row.key), row.value)
		if err != nil {
			return nil, err
		}
		x := &examined{Request: r, size: int64(len(row.key) + len(row.value))}
		x.deliveries = make([]event.Delivery, len(r.Routes))
		if !r.BodyKey.IsZero() {
			x.size += int64(r.BodySize)
		}
		for n := range r.Routes {
			x.deliveries[n] = r.NewDelivery(n)
		}
		batch = append(batch, x)
		if room -= x.size; room <= 0 || len(batch) == stretchSize {
			break
		}
	}
	if len(batch) == 0 {
		return nil, nil
	}
	return p.addDeliveries(batch)
}

// addDeliveries does for a whole batch, in one scan, what Deliveries does for
// one request. It cuts the batch short where long histories would make the step too large.
func (p *sweepPass) addDeliveries(batch []*examined) ([]*examined, error) {
	i, deletes := 0, 0
	low, high := deliveriesFrom(batch[0].ID), deliveriesFrom(batch[len(batch)-1].ID.Next())
	for row, err := range p.store.scan(low, high, false) {
		if err != nil {
			return nil, err
		}
		d, err := decodeDelivery(lastDelivery(row.key), row.value)
		if err != nil {
			return nil, err
		}
		for batch[i].ID.Compare(d.ID.Request) < 0 {
			if i++; deletes > stepDeletes {
				return batch[:i], nil
			}
		}
		x := batch[i]
		if uint64(d.ID.N) < uint64(len(x.Routes)) {
			x.deliveries[d.ID.N] = d
		} else {
			x.deliveries = append(x.deliveries, d)
		}
		x.digest += p.store.sweep.hash(row.value)
		x.size += int64(len(row.key) + len(row.value)*max(d.Last.Number, 1))
		deletes += max(d.Last.Number, 1)
	}
	return batch, nil
}

// remove deletes what may go of batch, and describes the rest.
func (p *sweepPass) remove(batch []*examined) (stretch, error) {
	st := stretch{low: batch[0].ID, high: batch[len(batch)-1].ID.Next()}
	var runs [][]*examined
	var keptBytes int64
	start := 0
	for i, x := range batch {
		stays, err := p.keep(x, &st)
		if err != nil {
			return st, err
		}
		if stays {
			st.kept, keptBytes, start = st.kept+1, keptBytes+x.size, i+1
		} else if start == i {
			runs = append(runs, batch[i:i+1])
		} else {
			runs[len(runs)-1] = batch[start : i+1]
		}
	}
	p.Read += len(batch)
	w := &p.store.sweep
	w.garbage.passOver(keptBytes)
	if len(runs) == 0 {
		return st, nil
	}

	var removed []*examined
	for _, space := range [...]byte{spaceRequest, spaceDelivery, spaceBody} {
		p.store.engine.DeletingBelow(newKey(space).request(st.high))
	}
	err := p.store.apply(func(tx *txn) error {
		for _, run := range runs {
			done, err := tx.removeRun(run)
			if err != nil {
				return err
			}
			if done {
				removed = append(removed, run...)
			} else {
				st.unread = true
			}
		}
		return nil
	})
	if err != nil {
		return st, err
	}
	for _, x := range removed {
		p.Removed, p.Bytes = p.Removed+1, p.Bytes+x.size
		if x.unspared {
			p.Unspared[x.Source]++
		}
		w.garbage.addRequest(x, p.store.engine.MemTableSize())
	}
	return st, nil
}

// keep reports whether x must stay, and notes in st why.
func (p *sweepPass) keep(x *examined, st *stretch) (bool, error) {
	pinned, err := p.store.Unrouted(x.Request)
	if err != nil {
		return false, err
	}
	pin := func(b bucket, id event.DeliveryID) { st.pin(b, p.store.sweep.hash(b.member(id))) }
	if pinned {
		pin(unroutedBucket(x.Request), event.DeliveryID{Request: x.ID})
	}
	if x.State == event.Conflicting {
		pinned = true
		pin(requestBucket(x.Request), event.DeliveryID{Request: x.ID})
	}
	// Age counts from the last change, so that an operator can see how a late retry ended.
	lastActive := x.ID.Time()
	for i := range x.deliveries {
		d := &x.deliveries[i]
		if d.State == event.Pending || d.State == event.Dead {
			pinned = true
			pin(bucketOf(d), d.ID)
		} else if changed := p.store.time.When(d.ChangedAt); changed.After(lastActive) {
			lastActive = changed
		}
	}
	if pinned {
		return true, nil
	}
	if lastActive.After(p.cutoff) {
		st.linger(lastActive)
		return true, nil
	}
	return p.spare(x, lastActive, st)
}
