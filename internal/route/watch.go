package route

import (
	"encoding/gob"
	"os"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"
)

// lookEvery is how often a job is looked at. Go takes up to 20 ms to interrupt a busy goroutine for it.
const lookEvery = 5 * time.Millisecond

// watch ends its jq process when an item passes a limit, wherever in jq it is, and first tells the gateway why.
type watch struct {
	parent int
	wake   chan struct{}

	mu       sync.Mutex
	replies  *gob.Encoder
	job      *job // nil between jobs
	outcomes []Outcome
	setting  string        // "" between items
	timed    bool          // the item is in an expression
	seen     bool          // it was so at the last look too
	spent    time.Duration // the item's processor time in expressions
	elapsed  time.Duration // and its wall time, up to since
	since    time.Time
}

func newWatch(replies *gob.Encoder) *watch {
	w := &watch{parent: os.Getppid(), wake: make(chan struct{}, 1), replies: replies}
	go func() {
		for range w.wake {
			for used, busy := processorTime(), true; busy; {
				time.Sleep(lookEvery)
				before := used
				used = processorTime()
				busy = w.look(used - before)
			}
		}
	}()
	return w
}

func (w *watch) send(r reply) {
	if w.replies.Encode(r) != nil {
		syscall.Exit(0) // the gateway has gone
	}
}

func (w *watch) begin(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.job = j
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// enter notes which setting the item has come to, and whether its time counts.
func (w *watch) enter(setting string, timed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.job.Traced && setting != w.setting {
		w.send(reply{Setting: setting, Outcomes: w.outcomes})
		w.outcomes = nil
	}
	w.countElapsed()
	w.setting, w.timed, w.seen = setting, timed, false
}

func (w *watch) finish(o Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes, w.setting, w.timed = append(w.outcomes, o), "", false
	w.spent, w.elapsed = 0, 0
}

func (w *watch) countElapsed() {
	now := time.Now()
	if w.timed {
		w.elapsed += now.Sub(w.since)
	}
	w.since = now
}

func (w *watch) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send(reply{Outcomes: w.outcomes})
	w.job, w.outcomes = nil, nil
}

// look is given the processor time since the last look, and reports whether a job is under way.
func (w *watch) look(used time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.setting == "" {
		return w.job != nil
	}
	if os.Getppid() != w.parent {
		syscall.Exit(0)
	}
	if w.timed && w.seen {
		// A virtual machine may book its own pause as processor time.
		w.spent += min(used, max(w.job.ProcessorTime/2, 10*lookEvery))
	}
	w.seen = true
	switch w.countElapsed(); {
	case w.spent > w.job.ProcessorTime:
		w.stop(ofProcessorTime)
	case memoryInUse() > w.job.Memory:
		w.stop(ofMemory)
	case w.elapsed > w.job.WallTime:
		w.stop(ofWallTime)
	}
	return true
}

func (w *watch) stop(passed limit) {
	w.send(reply{Outcomes: w.outcomes, Overrun: &overrun{Setting: w.setting, Limit: passed, Spent: w.spent}})
	syscall.Exit(0)
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// memoryInUse counts a value as soon as it is allocated, before the system has to find pages for it.
func memoryInUse() int64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
