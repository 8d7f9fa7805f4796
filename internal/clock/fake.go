package clock

import (
	"slices"
	"sync"
	"time"
)

// Fake is a Clock that moves only when a test moves it.
type Fake struct {
	mu     sync.Mutex
	epoch  time.Time // the wall clock at uptime zero
	uptime time.Duration
	timers []*fakeTimer // soonest first
}

type fakeTimer struct {
	clock *Fake
	at    time.Duration
	call  func()
}

// NewFake returns a clock that reads now.
func NewFake(now time.Time) *Fake { return &Fake{epoch: now} }

// Now implements Clock.
func (f *Fake) Now() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.epoch.Add(f.uptime)
}

// Uptime implements Clock.
func (f *Fake) Uptime() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.uptime
}

// AfterFunc implements Clock.
func (f *Fake) AfterFunc(d time.Duration, call func()) Timer {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := &fakeTimer{f, f.uptime + d, call}
	if d <= 0 {
		go call()
		return t
	}
	i := slices.IndexFunc(f.timers, func(other *fakeTimer) bool { return other.at > t.at })
	if i < 0 {
		i = len(f.timers)
	}
	f.timers = slices.Insert(f.timers, i, t)
	return t
}

// Advance lets d pass and calls the timers that fall due, in order.
func (f *Fake) Advance(d time.Duration) {
	f.mu.Lock()
	end := f.uptime + d
	for len(f.timers) > 0 && f.timers[0].at <= end {
		t := f.timers[0]
		f.timers = f.timers[1:]
		f.uptime = max(f.uptime, t.at)
		f.mu.Unlock()
		t.call()
		f.mu.Lock()
	}
	f.uptime = max(f.uptime, end)
	f.mu.Unlock()
}

// Step moves the wall clock alone, as NTP or an operator would.
func (f *Fake) Step(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.epoch = f.epoch.Add(d)
}

func (t *fakeTimer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	i := slices.Index(t.clock.timers, t)
	if i >= 0 {
		t.clock.timers = slices.Delete(t.clock.timers, i, i+1)
	}
	return i >= 0
}
