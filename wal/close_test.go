package wal

import (
	"errors"
	"io"
	"runtime"
	"testing"

	"holdfast/internal/event"
)

// A hurried stop closes the store under workers and handlers that still run.
func TestCloseWaitsForReadsAndRefusesLaterOnes(t *testing.T) {
	for name, read := range map[string]func(g *rig, id event.ID, meanwhile func()) error{
		"get": func(g *rig, id event.ID, meanwhile func()) error {
			_, err := g.Load(id, func(*event.Request) error { meanwhile(); return nil })
			return err
		},
		"scan": func(g *rig, _ event.ID, meanwhile func()) (failure error) {
			for _, err := range g.Requests(Span{}) {
				if failure = err; err == nil {
					meanwhile()
				}
			}
			return failure
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, Options{})
			id := g.add("one", []byte("body")).ID
			g.ok(g.engine.Flush())
			closed := make(chan error, 1)
			g.ok(read(g, id, func() {
				go func() { closed <- g.Close() }()
				for _, err := g.Request(id); err == nil; _, err = g.Request(id) {
					runtime.Gosched()
				}
				if len(closed) > 0 {
					t.Error("the store closed under a read")
				}
			}))
			g.ok(<-closed)
			for _, err := range []error{read(g, id, func() {}), g.Backup(t.Context(), io.Discard)} {
				if !errors.Is(err, ErrUnavailable) {
					t.Errorf("a closed store answers %v", err)
				}
			}
		})
	}
}
