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

// watch ends its jq process when a task passes a limit, wherever in jq it is, and first tells the gateway why.
// It counts processor time, so that a busy or suspended machine costs an expression nothing.
type watch struct {
	parent int
	wake   chan struct{}

	mu       sync.Mutex
	replies  *gob.Encoder
	job      *job // nil between jobs
	outcomes []Outcome
	setting  string // "" between tasks
	timed    bool   // the task is in an expression
	seen     bool   // it was so at the last look too
	spent    time.Duration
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

// enter notes which setting the task has come to, and whether its time counts.
func (w *watch) enter(setting string, timed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.job.Traced && setting != w.setting {
		w.send(reply{Setting: setting, Outcomes: w.outcomes})
		w.outcomes = nil
	}
	w.setting, w.timed, w.seen = setting, timed, false
}

func (w *watch) finish(o Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes, w.setting, w.timed, w.spent = append(w.outcomes, o), "", false, 0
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
		w.spent += min(used, max(w.job.Time/2, 10*lookEvery))
	}
	w.seen = true
	if late := w.spent > w.job.Time; late || memoryInUse() > w.job.Memory {
		w.send(reply{Outcomes: w.outcomes, Overrun: &overrun{Setting: w.setting, Memory: !late, Spent: w.spent}})
		syscall.Exit(0)
	}
	return true
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// memoryInUse counts a value as soon as it is allocated, before the system has to find pages for it.
func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
