package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestWheelAgreesWithASortedList(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		// From within a tick to many turns of the wheel.
		span := func() time.Duration {
			return time.Duration(random.Int64N(int64(time.Millisecond) << random.IntN(20))).Truncate(time.Microsecond)
		}
		var w wheel[time.Time]
		var list []time.Time
		now := time.Unix(1_800_000_000, 0)
		for range 500 {
			if random.IntN(3) > 0 {
				due := now.Add(span() + time.Microsecond)
				tick := due.Add(wheelTick - 1).Truncate(wheelTick)
				w.add(due, tick)
				list = append(list, tick)
				slices.SortFunc(list, time.Time.Compare)
			} else {
				now = now.Add(span())
				var got []time.Time
				w.advance(now, func(tick time.Time) { got = append(got, tick) })
				due, _ := slices.BinarySearchFunc(list, now.Add(1), time.Time.Compare)
				if !slices.EqualFunc(got, list[:due], time.Time.Equal) {
					t.Fatalf("seed %d: at %v the wheel gave %v, the list %v", seed, now, got, list[:due])
				}
				list = list[due:]
			}
			if next, ok := w.next(); w.size != len(list) || ok != (len(list) > 0) || ok && !next.Equal(list[0]) {
				t.Fatalf("seed %d: the wheel holds %d with %v next; the list is %v", seed, w.size, next, list)
			}
		}
	}
}
