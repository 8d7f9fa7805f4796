package await

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestWaitGivesUpWhenNothingHappens(t *testing.T) {
	const brief = 20 * time.Millisecond
	w, began := Wait{Extra: brief - Patience}, time.Now()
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
	w := Wait{Extra: time.Nanosecond - Patience}
	for i := range 5 {
		if !w.Pause() {
			t.Fatalf("it gave up at look %d", i)
		}
	}
}

func TestIdleWaitsForAChainOfGoroutines(t *testing.T) {
	var done atomic.Bool
	var pass func(left int)
	pass = func(left int) {
		if done.Store(left == 0); left > 0 {
			go pass(left - 1)
		}
	}
	go pass(100_000)
	if Idle(t); !done.Load() {
		t.Fatal("it returned while a goroutine had work to do")
	}
}
