package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	wheelTick  = 5 * time.Millisecond
	wheelSlots = 512
)

// wheel is a hashed timer wheel: an entry lives in the slot of its tick, modulo
// the number of slots. Entries never come out early, and at most a tick late.
type wheel[T any] struct {
	slots [][]wheelEntry[T] // made on first use
	done  int64             // every tick up to this one has been emptied
	size  int
}

type wheelEntry[T any] struct {
	tick  int64
	value T
}

const tickMicros = int64(wheelTick / time.Microsecond)

func (w *wheel[T]) slot(tick int64) *[]wheelEntry[T] { return &w.slots[uint64(tick)%wheelSlots] }

func (w *wheel[T]) add(due time.Time, value T) {
	if w.slots == nil {
		w.slots = make([][]wheelEntry[T], wheelSlots)
	}
	tick := max((due.UnixMicro()+tickMicros-1)/tickMicros, w.done+1)
	slot := w.slot(tick)
	*slot = append(*slot, wheelEntry[T]{tick, value})
	w.size++
}

// advance hands expire every entry that is due by now, soonest first.
func (w *wheel[T]) advance(now time.Time, expire func(T)) {
	end := now.UnixMicro() / tickMicros
	var expired []wheelEntry[T]
	// One turn visits every slot, however far the clock has jumped.
	for tick := w.done + 1; w.size > 0 && tick <= min(end, w.done+wheelSlots); tick++ {
		slot := w.slot(tick)
		*slot = slices.DeleteFunc(*slot, func(e wheelEntry[T]) bool {
			if e.tick <= end {
				expired = append(expired, e)
			}
			return e.tick <= end
		})
	}
	w.done, w.size = max(w.done, end), w.size-len(expired)
	slices.SortStableFunc(expired, func(a, b wheelEntry[T]) int { return cmp.Compare(a.tick, b.tick) })
	for _, e := range expired {
		expire(e.value)
	}
}

// next returns when advance will first have something to hand out.
func (w *wheel[T]) next() (time.Time, bool) {
	if w.size == 0 {
		return time.Time{}, false
	}
	soonest := int64(math.MaxInt64)
	for tick := w.done + 1; tick <= w.done+wheelSlots && tick < soonest; tick++ {
		for _, e := range *w.slot(tick) {
			soonest = min(soonest, e.tick)
		}
	}
	return time.UnixMicro(soonest * tickMicros), true
}
