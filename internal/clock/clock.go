// Package clock makes time injectable, so that days of retries fit in a test.
package clock

import (
	"context"
	"time"
)

// Clock tells the time and waits.
type Clock interface {
	// Now is the wall clock, which may step in either direction.
	Now() time.Time
	// Uptime only ever grows, at the rate of real time. Timers follow it.
	Uptime() time.Duration
	// AfterFunc calls f after d. f must not block.
	AfterFunc(d time.Duration, f func()) Timer
}

// Timer is a call that has not happened yet.
type Timer interface {
	Stop() bool
}

// System is the machine's clock.
type System struct{}

var processStart = time.Now()

// Now implements Clock.
func (System) Now() time.Time { return time.Now() }

// Uptime implements Clock.
func (System) Uptime() time.Duration { return time.Since(processStart) }

// AfterFunc implements Clock.
func (System) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }

// Sleep waits for d, or returns the context's error sooner.
func Sleep(ctx context.Context, c Clock, d time.Duration) error {
	done := make(chan struct{})
	defer c.AfterFunc(d, func() { close(done) }).Stop()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
