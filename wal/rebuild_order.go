package wal

import (
	"bytes"

	"holdfast/internal/event"
)

// lineOf returns the keys of the line that a key of either order index belongs to.
func lineOf(k key) orderKeys {
	hash := k[1 : 1+orderHashSize]
	return orderKeys{append(key{spaceOrderHead}, hash...), append(key{spaceOrder}, hash...)}
}

func (k orderKeys) holds(d *event.Delivery) bool {
	return d.State == event.Pending && d.OrderKey != "" && bytes.Equal(orderKeysOf(d).members, k.members)
}

// restoreOrdered gives a delivery whose record was lost its order key back, from another in
// its line, so that it keeps its place. If the whole line is lost, all of it passes the router again.
func (b *rebuilding) restoreOrdered(tx *txn, k key, _ []byte) error {
	id, line := lastDelivery(k), lineOf(k)
	if !b.doubts(id) {
		return nil
	}
	d, err := tx.surviving(id)
	if err != nil || d.State != event.Pending || d.OrderKey != "" {
		return err
	}
	if !bytes.Equal(b.line, line.members) {
		if b.orderKey, err = tx.orderKeyOf(line); err != nil {
			return err
		}
		b.line = line.members
	}
	if d.OrderKey = b.orderKey; !line.holds(&d) {
		return nil
	}
	if d.Transformed, err = tx.has(outputKey(id)); err != nil {
		return err
	}
	// Unless it surely had an output, its expressions run again.
	d.Routed = d.Transformed || !b.Touches(spaceOutput)
	d, _ = event.RestorePending(d, event.Blocked, tx.now)
	if !mayHaveFinished(b.Damage, id, false) { // checkMember counts those
		b.loss.Restored++
	}
	return tx.restore(&d)
}

func (tx *txn) orderKeyOf(line orderKeys) (string, error) {
	for row, err := range tx.under(line.members) {
		if err != nil {
			return "", err
		}
		if d, err := tx.changedDelivery(lastDelivery(row.key)); unlessNotFound(err) != nil || line.holds(&d) {
			return d.OrderKey, err
		}
	}
	return "", nil
}

// checkLine makes the first of each line its head, and blocks the others.
func (b *rebuilding) checkLine(tx *txn, k key, _ []byte) error {
	line := lineOf(k)
	d, err := tx.surviving(lastDelivery(k))
	if err != nil {
		return err
	}
	if !line.holds(&d) {
		tx.delete(k)
		return nil
	}
	head, err := tx.orderHead(line)
	if err != nil {
		return err
	}
	if !bytes.Equal(b.headed, line.members) && head != d.ID || head.IsZero() {
		head = d.ID
		tx.set(line.head, key(nil).delivery(head))
	}
	b.headed = line.members
	var moved bool
	if head == d.ID {
		d, moved = event.Unblock(d, tx.now)
	} else {
		d, moved = event.Block(d)
	}
	if moved {
		tx.putRecord(&d)
	}
	return tx.ensureDue(&d)
}

func (b *rebuilding) checkHead(tx *txn, k key, value []byte) error {
	there, err := tx.has(lineOf(k).member(lastDelivery(value)))
	if !there && err == nil {
		tx.delete(k)
	}
	return err
}
