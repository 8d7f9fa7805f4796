package await

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestWaitGivesUpWhenNothingHappens(t *testing.T) {
	const brief = 20 * time.Millisecond
	w, began := Wait{Extra: brief - patience}, time.Now()
	for w.Pause() {
	}
	if w.idle < brief || time.Since(began) < brief {
		t.Fatalf("it gave up after %v, %v of it idle", time.Since(began), w.idle)
	}
	if w.Progressed(); w.idle != 0 {
		t.Fatal("progress did not renew it")
	}
}

func TestWaitDoesNotCountTimeAtWork(t *testing.T) {
	var over atomic.Bool
	defer over.Store(true)
	for range 4 {
		go func() {
			for !over.Load() {
			}
		}()
	}
	w := Wait{Extra: time.Nanosecond - patience}
	for i := range 5 {
		if !w.Pause() {
			t.Fatalf("it gave up at look %d", i)
		}
	}
}
