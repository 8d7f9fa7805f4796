package wal

import (
	"bytes"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/wal/internal/engine"
)

func TestWitnessFollowsChangesThatAreNoEvents(t *testing.T) {
	t.Parallel()
	note := Records[string]("test").Put("key", "the last change")
	for name, change := range map[string]func(*rig, event.DeliveryID) error{
		"a record": func(g *rig, _ event.DeliveryID) error { return g.Save(note) },
		"an outcome": func(g *rig, id event.DeliveryID) error {
			return g.apply(func(tx *txn) error {
				_, err := Filter{id, "the last change"}.apply(tx)
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			crash(t, dir, func(g *rig) {
				id := event.DeliveryID{Request: g.add("evt", nil).ID}
				g.awaitChange(func() error { return g.Save(Records[string]("test").Put("key", "")) })
				g.awaitChange(func() error { return change(g, id) })
			})
			harmLastLog(t, dir, func(data []byte) []byte {
				kept, _, _ := bytes.Cut(data, []byte("the last change"))
				return kept
			})
			if lost := newRig(t, Options{Dir: dir}).Shrinkages(); len(lost) != 1 || lost[0].Events != 0 {
				t.Errorf("the store says %+v", lost)
			}
		})
	}
}

// awaitChange makes a change, and waits until the witness speaks for it.
func (g *rig) awaitChange(change func() error) {
	g.ok(change())
	h, _, _, err := g.storedHead()
	g.ok(err)
	await.Until(g.t, "the witness", func() bool {
		w, _ := engine.ReadWitness[witness](g.engine)
		return w != nil && w.Batches >= h.batches
	})
}
