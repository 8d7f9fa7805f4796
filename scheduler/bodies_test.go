package scheduler

import (
	"context"
	"errors"
	"testing"

	"holdfast/internal/event"
)

// sized is a store whose requests all have bodies of one size. It counts those that are read whole.
type sized struct{ size, loads int }

func (s *sized) Load(id event.ID, reserve func(*event.Request) error) (*event.Request, error) {
	r := &event.Request{ID: id, BodySize: s.size}
	if reserve != nil {
		if err := reserve(r); err != nil {
			return nil, err
		}
	}
	s.loads++
	return r, nil
}

func TestLargeBodiesAreSharedAndBoundedWithoutStoppingALane(t *testing.T) {
	b, store := largeBodies{byID: map[event.ID]*largeBody{}}, &sized{size: allBodyBytes / 2}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	var greedy, other int64
	load := func(share *int64, n int, want error) *largeBody {
		t.Helper()
		_, body, err := b.load(impatient, store, share, queuedItem(n))
		if !errors.Is(err, want) {
			t.Fatalf("body %d: %v, want %v", n, err, want)
		}
		return body
	}
	first, second := load(&greedy, 1, nil), load(&greedy, 2, nil)
	load(&greedy, 3, context.Canceled)
	b.free(load(&other, 3, nil), &other)
	b.free(load(&other, 1, nil), &other)
	if store.loads != 3 {
		t.Errorf("three bodies were read %d times", store.loads)
	}
	b.free(first, &greedy)
	b.free(load(&greedy, 3, nil), &greedy)
	if b.free(second, &greedy); b.bytes != 0 || greedy != 0 || len(b.byID) > 0 {
		t.Errorf("%d bytes are left", b.bytes)
	}
}
