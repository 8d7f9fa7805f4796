package wal

import (
	"crypto/sha256"

	"holdfast/internal/event"
)

// Of the pending deliveries that share a connection and an order key, only the
// earliest, the head, is ever Scheduled. The rest are Blocked and have no due
// entry, so they cost a lane nothing.

const orderHashSize = 16

type orderKeys struct{ head, members key }

func orderKeysOf(d *event.Delivery) orderKeys {
	sum := sha256.Sum256(key(nil).name(d.Connection).text(d.OrderKey))
	hash := sum[:orderHashSize]
	return orderKeys{append(newKey(spaceOrderHead), hash...), append(newKey(spaceOrder), hash...)}
}

func (k orderKeys) member(id event.DeliveryID) key {
	return append(key(nil), k.members...).delivery(id)
}

// orderHead returns the zero ID for an empty line.
func (tx *txn) orderHead(keys orderKeys) (head event.DeliveryID, err error) {
	err = tx.get(keys.head, func(value []byte) error {
		head = lastDelivery(value)
		return nil
	})
	return head, unlessNotFound(err)
}

// keepOrder moves d into or out of its key's line, and blocks d or the former head as that requires.
func (tx *txn) keepOrder(old, d *event.Delivery) error {
	keys := orderKeysOf(d)
	head, err := tx.orderHead(keys)
	if err != nil {
		return err
	}
	wasInLine := old.State == event.Pending && old.OrderKey == d.OrderKey
	if d.State != event.Pending {
		if head == d.ID {
			if err := tx.passHead(keys, head); err != nil {
				return err
			}
		}
		if wasInLine {
			tx.delete(keys.member(d.ID))
		}
		return nil
	}
	if !wasInLine {
		if head.IsZero() || d.ID.Compare(head) < 0 {
			if err := tx.restage(head, event.Block); err != nil {
				return err
			}
			head = d.ID
			tx.set(keys.head, key(nil).delivery(head))
		}
		tx.set(keys.member(d.ID), nil)
	}
	if head != d.ID {
		*d, _ = event.Block(*d)
	}
	return nil
}

// passHead hands the key to the delivery after head.
func (tx *txn) passHead(keys orderKeys, head event.DeliveryID) error {
	// Were this lost in a crash, head would be sent again after its successor.
	tx.sync()
	for row, err := range tx.scan(keys.member(head.Next()), keys.members.end(), false) {
		if err != nil {
			return err
		}
		next := lastDelivery(row.key)
		unblock := func(d event.Delivery) (event.Delivery, bool) { return event.Unblock(d, tx.now) }
		if err := tx.restage(next, unblock); err != nil {
			return err
		}
		tx.set(keys.head, key(nil).delivery(next))
		return nil
	}
	tx.delete(keys.head)
	return nil
}

// restage blocks or unblocks a delivery that stays in its line.
func (tx *txn) restage(id event.DeliveryID, move transition) error {
	if id.IsZero() {
		return nil
	}
	old, err := tx.changedDelivery(id)
	if err != nil {
		return unlessNotFound(err) // a record is missing only until a rebuild ends, which sees to the line
	}
	if d, applies := move(old); applies {
		tx.write(&old, &d, nil)
	}
	return nil
}
