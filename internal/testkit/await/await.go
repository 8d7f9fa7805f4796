// Package await is how tests wait for other goroutines and processes.
//
// A wait fails after ten seconds in which nothing was happening. Time in which the test's process or a child
// of it has work to do is not counted, and time on a crowded machine counts for less, so that neither load nor
// the race detector fails a test.
package await

import (
	"testing"
	"time"
)

const (
	// Patience is how long a wait lasts while nothing is happening.
	Patience = 10 * time.Second
	// longest ends a wait in a process that is never idle.
	longest = 4 * time.Minute
	// longestTurn is the most that one look can cost, should the whole process be suspended during it.
	longestTurn = time.Second
	// busyTicks, in one second, show that a child such as a jq process or a server is at work.
	busyTicks = 5
)

// Until calls done until it returns true. what completes "still waiting for".
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	for w := new(Wait); !done(); {
		if !w.Pause() {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// Success calls try until it returns nil, and otherwise fails with its last error.
func Success(t testing.TB, what string, try func() error) {
	t.Helper()
	var w Wait
	for err := try(); err != nil; err = try() {
		if !w.Pause() {
			t.Fatalf("still waiting for %s: %v", what, err)
		}
	}
}

// Receive returns the next value from c, or the zero value once c is closed.
func Receive[T any](t testing.TB, what string, c <-chan T) (value T) {
	t.Helper()
	Until(t, what, func() bool {
		select {
		case value = <-c:
			return true
		case <-time.After(10 * time.Millisecond): // some senders drop what nobody is waiting for
			return false
		}
	})
	return value
}

// Wait is one wait, for a loop that the functions above do not fit. Its zero value is ready.
type Wait struct {
	// Extra is added to the ten seconds, for what is known to take real time, such as a browser's start.
	Extra time.Duration
	// Every is the length of a pause, for looks that are costly. It is at least a millisecond.
	Every time.Duration

	began, looked, sampled time.Time
	idle                   time.Duration
	crowding               float64
	childTicks             int
}

// Pause lets others run for a moment. It returns false when it is time to give up.
func (w *Wait) Pause() bool {
	if w.began.IsZero() {
		w.began, w.looked, w.sampled = time.Now(), time.Now(), time.Now()
	}
	time.Sleep(max(w.Every, time.Millisecond))
	now := time.Now()
	if !working() {
		w.idle += time.Duration(float64(min(now.Sub(w.looked), longestTurn)) / max(1, w.crowding))
	}
	if now.Sub(w.sampled) > time.Second {
		ticks := childTicks()
		if ticks-w.childTicks >= busyTicks {
			w.Progressed()
		}
		w.sampled, w.crowding, w.childTicks = now, crowding(), ticks
	}
	w.looked = now
	return w.idle < Patience+w.Extra && now.Sub(w.began) < longest+w.Extra
}

// Progressed starts the ten seconds again.
func (w *Wait) Progressed() { w.idle = 0 }

// Lull returns once no other goroutine has work to do, or after a twentieth of a second. It proves nothing:
// it keeps a fake clock from racing ahead of goroutines that a loaded machine is slow to run.
func Lull() {
	for began := time.Now(); working() && time.Since(began) < 50*time.Millisecond; {
		time.Sleep(50 * time.Microsecond)
	}
}
