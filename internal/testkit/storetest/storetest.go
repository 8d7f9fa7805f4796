// Package storetest is for tests that change a store's deliveries without a scheduler.
package storetest

import (
	"holdfast/internal/event"
	"holdfast/wal"
)

// Do submits a command, and returns its error once it is committed.
func Do(store *wal.Store, c wal.Command) error {
	var result error
	store.Submit(c, func(_ *event.Delivery, err error) { result = err })
	if err := store.Barrier(); err != nil {
		return err
	}
	return result
}
