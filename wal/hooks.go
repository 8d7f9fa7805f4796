package wal

import (
	"encoding/binary"
	"errors"

	"holdfast/wal/internal/engine"
)

// hooks is the store as its engine calls it; see engine.Hooks.
type hooks struct{ *Store }

func (hooks) Check(found engine.Reader) error {
	_, err := reader{from: found}.storedFormat()
	return err
}

func (h hooks) Load() error {
	if err := h.loadFormat(); err != nil {
		return err
	}
	if err := errors.Join(h.loadHead(), h.tallies.load(h.reader), h.loadLosses()); err != nil {
		return err
	}
	h.tx.boot, h.witness.found = binary.BigEndian.Uint32(engine.RandomBytes(4)), h.head
	h.engine.LogEndsAt(requestKey(h.head.last).end())
	h.engine.LogEndsAt(chunksKey(h.head.last).end())
	if h.engine.Doing("recovering unfinished deliveries"); h.format < formatVersion {
		h.engine.Log.Info("raising the store's format, which reads each unfinished request",
			"from", h.format, "to", formatVersion)
		h.engine.Doing("raising its format")
	}
	return nil
}

func (h hooks) Recover() error {
	tx := &h.tx
	err := errors.Join(tx.recoverHead(), tx.recoverFresh(), tx.sweepStagedBodies())
	// Older records are read as they are; this keeps older programs from the new ones.
	if h.format < formatVersion && h.recovered { // in one batch with the backlogs that were counted
		tx.set(formatKey(), formatValue)
	}
	if err != nil {
		return err
	}
	return tx.checkWitness()
}

func (h hooks) Begin() { h.tx.now, h.tx.wall = h.time.Now(), h.engine.Clock.Now() }

// Finish adds the bookkeeping that every batch carries.
func (h hooks) Finish() {
	tx := &h.tx
	tx.writeDedupeLists()
	h.tallies.write(tx)
	tx.writeTimeline()
	if !tx.batch.Empty() {
		tx.trimFresh()
		tx.writeHead()
	}
}

func (h hooks) Committed(synced, firstOfLog bool) {
	h.copies.committed.Add(1)
	h.tallies.publish()
	if synced {
		h.renewWitness(firstOfLog)
	}
}

func (h hooks) Announce() {
	h.tx.offerFresh()
	h.publishTickets()
}

func (h hooks) Replacing() {
	h.tx.indexAllFresh()
	h.tx.tellRebuilt() // what a lane has in memory may be older than a record that is lost now
}

func (h hooks) Closing() {
	h.tx.indexAllFresh()
	h.tx.writeHead() // with the time
}

func (h hooks) Stopped() { h.writeWitness(h.head, true) }
