package wal

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

// A rebuild walks one key space after another, in slices on the writer, while the store runs on.
// Each step leaves alone what is right already, so a rebuild that is cut short starts again.
// No step changes a count: the recount at the end does, and so learns how much was lost.
const (
	sliceKeys = 256
	sliceTime = 5 * time.Millisecond
	// startPatience keeps a start, which no signal interrupts, well within systemd's limit.
	startPatience = 15 * time.Second
)

type rebuilding struct {
	*engine.Damage
	store *Store
	loss  Loss

	line     key    // the line of an order key that was last looked into
	orderKey string // and that key, or ""
	headed   key    // the line whose head was last chosen
}

// step puts right what depends on one key.
type step func(tx *txn, k key, value []byte) error

// recoverHead keeps new IDs above the log, if the head was lost or is an old one.
func (tx *txn) recoverHead() error {
	if !tx.store.engine.Damage().Touches(spaceMeta) {
		return nil
	}
	last, err := tx.firstRequest(event.ID{}, true)
	if last.Compare(tx.store.head.last) > 0 {
		tx.store.head.last = last
	}
	return err
}

// awaitCounts gives a rebuild a head start if the counts were hit, since everything else goes by them.
func (s *Store) awaitCounts() {
	if s.engine.Damage().Touches(spaceCount) {
		s.engine.Log.Warn("rebuilding the indexes and counts after damage; this reads the whole log")
		ctx, cancel := context.WithTimeout(context.Background(), startPatience)
		defer cancel()
		_ = s.engine.AwaitHealed(ctx) // it goes on in the background, and a failure is a trouble
	}
}

// touchesLog reports whether requests or their bodies may be missing.
func (b *rebuilding) touchesLog() bool {
	return b.Repair || b.Touches(spaceRequest) || b.Touches(spaceBody)
}

// doubts reports whether a delivery's record may be missing, stale, or back from the dead.
func (b *rebuilding) doubts(id event.DeliveryID) bool { return recordHit(b.Damage, id) }

func recordHit(d *engine.Damage, id event.DeliveryID) bool {
	return d.Covers(deliveryKey(id)) || d.Covers(requestKey(id.Request))
}

// mayHaveFinished reports whether a delivery's record and its index entry are both in doubt, so that they may agree
// on a state that it has left. asNew says that the entry may be one that recoverFresh made from an old head.
func mayHaveFinished(d *engine.Damage, id event.DeliveryID, asNew bool) bool {
	return d != nil && recordHit(d, id) && (asNew && d.Covers(headKey()) ||
		slices.ContainsFunc(d.Gaps, func(g engine.Gap) bool { return g.Overlaps(spaceMember) }))
}

// Rebuild brings the store into line after damage.
func (h hooks) Rebuild(d *engine.Damage) error {
	b := &rebuilding{Damage: d, store: h.Store, loss: Loss{ID: d.ID}}
	if err := b.begin(); err != nil {
		return err
	}
	if len(d.Gaps) > 0 || d.Unbounded || d.Repair {
		if err := b.walkAll(); err != nil {
			return err
		}
		if err := b.recount(); err != nil {
			return err
		}
	}
	return b.finish()
}

func (b *rebuilding) begin() error {
	losses, err := b.store.storedLosses()
	if i := slices.IndexFunc(losses, func(l Loss) bool { return l.ID == b.ID }); i >= 0 {
		b.loss = losses[i]
	}
	b.loss.Files, b.loss.AtLeast = b.Files, b.Touches(spaceCount)
	b.loss.Writes = b.Unbounded
	b.loss.Notes, b.loss.Keys = b.MayHaveLost(spaceNote), b.MayHaveLost(spaceEvent)
	if b.loss.OpenEnd = b.OpenEnd != nil; b.loss.OpenEnd {
		if end, _ := event.ParseID(*b.OpenEnd); !end.IsZero() {
			b.loss.End = b.store.Wall(end.Time())
		}
	}
	eventsKept := len(b.Missing) > 0 && len(b.Gaps) == 0
	for pair := range slices.Chunk(b.Missing, 2) {
		before, after := parsePosition(pair[0]), parsePosition(pair[1])
		b.loss.span(before.last.Next())
		b.loss.span(after.last)
		eventsKept = eventsKept && b.store.holdsEvents(before, after)
	}
	b.loss.AtLeast = b.loss.AtLeast && !eventsKept
	for _, g := range b.Gaps {
		if !g.Deletions && g.Overlaps(spaceRequest) {
			err = errors.Join(err, b.spanTo(g.Low, false), b.spanTo(g.High, true))
		}
	}
	return err
}

// holdsEvents reports whether the log shows every event that was stored between two heads, and the last request.
func (r reader) holdsEvents(before, after head) bool {
	var between Span
	between.Low.Request, between.High.Request = before.last.Next(), after.last.Next()
	for request, err := range r.Requests(between) {
		if err != nil {
			return false
		}
		if before.last = request.ID; isEvent(request) {
			before.events++
		}
	}
	return before == after
}

// spanTo widens the loss to one end of a gap or, if that end is open, of the log.
func (b *rebuilding) spanTo(end key, upper bool) error {
	if len(end) > event.IDSize && end[0] == spaceRequest {
		b.loss.span(lastRequest(end[:1+event.IDSize]))
		return nil
	}
	if upper {
		b.loss.span(event.FirstID(b.store.Now()).Next())
		return nil
	}
	first, err := b.store.firstRequest(event.ID{}, false)
	if !first.IsZero() {
		b.loss.span(first)
	}
	return err
}

func (b *rebuilding) walkAll() error {
	for _, walk := range [...]struct {
		space  byte
		needed bool
		step   step
	}{
		// First the records, from the indexes that outlived them.
		{spaceRequest, b.touchesLog(), b.dropIncomplete},
		{spaceOrder, !b.Touches(spaceOrder), b.restoreOrdered},
		{spaceMember, true, b.checkMember},
		// Then the indexes, from the records.
		{spaceRequest, true, b.indexRequest},
		{spaceOrder, true, b.checkLine},
		{spaceOrderHead, true, b.checkHead},
		{spaceDue, true, b.checkDue},
		// Then what belonged to requests that are gone.
		{spaceDelivery, true, dropOrphan(1)},
		{spaceAttempt, true, dropOrphan(1)},
		{spaceOutput, true, dropOrphan(1)},
		{spaceLink, true, dropOrphan(1 + event.IDSize)},
		{spaceRejected, true, dropOrphan(1 + eventHashSize)},
		{spaceBody, b.touchesLog(), dropOrphanBody},
		{spaceEvent, b.touchesLog(), b.dropLostRecords},
	} {
		for from := newKey(walk.space); walk.needed && from != nil; {
			if b.store.engine.Closing() {
				return engine.ErrClosed
			}
			if err := b.store.apply(func(tx *txn) (err error) {
				from, err = b.slice(tx, from, walk.step)
				return err
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// slice returns where to go on, or nil at the end of the key space.
func (b *rebuilding) slice(tx *txn, from key, step step) (next key, err error) {
	before, began, n := b.loss, time.Now(), 0
	defer func() {
		if !reflect.DeepEqual(before, b.loss) { // in the same batch, so that nothing is counted twice
			err = errors.Join(err, tx.putLoss(&b.loss))
		}
	}()
	for row, err := range tx.scan(from, key{from[0] + 1}, false) {
		if err != nil {
			return nil, err
		}
		if n++; n > sliceKeys || n > 1 && time.Since(began) > sliceTime {
			return slices.Clone(row.key), nil
		}
		if err := step(tx, slices.Clip(slices.Clone(row.key)), row.value); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (b *rebuilding) finish() error {
	s, l := b.store, &b.loss
	l.HealedAt = s.engine.Clock.Now()
	if l.Events = max(l.Events, l.Undelivered); l.Hole() && !l.First.IsZero() {
		l.From = s.Wall(l.First.Time()).Truncate(time.Second)
		l.To = s.Wall(l.Last.Time()).Truncate(time.Second).Add(time.Second)
	}
	err := s.update(func(tx *txn) error {
		earlier := s.Losses()
		for _, old := range earlier[:max(0, len(earlier)-keptLosses+1)] {
			tx.delete(lossesKey().text(old.ID))
		}
		if l.Undelivered > 0 {
			tx.deleteRange(countedKey(l.First), countedKey(l.Last).end())
		}
		if b.Touches(spaceMeta) {
			tx.rewriteMeta(b.Repair)
		}
		tx.tellRebuilt()
		return tx.putLoss(l)
	})
	if err == nil {
		err = s.loadLosses()
	}
	if err != nil {
		return err
	}
	s.engine.Upkeep.Lock()
	s.sweep.stretches, s.sweep.frontier = nil, event.ID{}
	s.engine.Upkeep.Unlock()
	s.engine.Log.Warn("the store is healed", "files", l.Files, "events_lost", l.Events,
		"undelivered", l.Undelivered, "from", l.From, "to", l.To)
	return nil
}

// rewriteMeta stores again what was read at the start, and may have been lost since.
func (tx *txn) rewriteMeta(repaired bool) {
	s := tx.store
	tx.set(formatKey(), formatValue)
	tx.set(hashKeyKey(), s.hashKey)
	s.time.Resave()
	if repaired { // the witness would go by a head or a hash key that is lost
		tx.set(restoredKey(), nil)
	}
}

func (tx *txn) tellRebuilt() {
	if w := tx.store.watcher; w != nil {
		tx.after(w.Rebuilt)
	}
}

// ensure writes an index entry only if it is missing.
func (tx *txn) ensure(k key) error {
	there, err := tx.has(k)
	if !there && err == nil {
		tx.set(k, nil)
	}
	return err
}

// dropOrphan deletes keys that have, at the given offset, the ID of a request that is gone.
func dropOrphan(offset int) step {
	return func(tx *txn, k key, _ []byte) error {
		there, err := tx.has(requestKey(lastRequest(k[:offset+event.IDSize])))
		if !there && err == nil {
			tx.delete(k)
		}
		return err
	}
}

// dropOrphanBody deletes a chunk whose request is gone.
// That follows the body closely in the log; in doubt, the chunk stays.
func dropOrphanBody(tx *txn, k key, _ []byte) error {
	const lookAhead = 4096
	body, n := lastRequest(k[:1+event.IDSize]), 0
	if staging, err := tx.has(stagingKey(body)); staging || err != nil {
		return err
	}
	for r, err := range tx.Requests(Span{Low: event.DeliveryID{Request: body}}) {
		if n++; err != nil || r.BodyKey == body || n > lookAhead {
			return err
		}
	}
	tx.delete(k)
	return nil
}
