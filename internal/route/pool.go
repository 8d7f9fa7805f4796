package route

import (
	"context"
	"sync"
	"time"

	"holdfast/internal/descriptors"
)

const (
	// A few processes serve any number of quick jobs. A job that has lasted for
	// slowAfter no longer counts among those, so that it holds up no other.
	quickProcesses = 3
	maxProcesses   = descriptors.JQProcesses
	slowAfter      = 50 * time.Millisecond
	// idleLife is how long after the last job the processes end.
	idleLife = 10 * time.Second

	// allMemory bounds the processes' memory together. The job that runs alone
	// may take it all, so the others have leastMemory between them in any case.
	allMemory   = 128 << 20
	leastMemory = 32 << 20
)

// pool keeps the jq processes. Its times are real ones, as it paces real work.
type pool struct {
	quick, all chan struct{} // a place for each job under way

	mu     sync.Mutex
	idle   []*process
	expiry *time.Timer        // of the idle ones
	memory map[*process]usage // as last seen
}

type usage struct {
	bytes int64
	alone bool
}

var processes = pool{
	quick:  make(chan struct{}, quickProcesses),
	all:    make(chan struct{}, maxProcesses),
	memory: map[*process]usage{},
}

// run has a process do j: a new one if fresh, or if none is idle.
func (p *pool) run(ctx context.Context, j *job, fresh bool) (got reply, err error) {
	select {
	case p.all <- struct{}{}:
		defer func() { <-p.all }()
	case <-ctx.Done():
		return got, ctx.Err()
	}
	p.quick <- struct{}{}
	slow := time.AfterFunc(slowAfter, func() { <-p.quick })
	defer func() {
		if slow.Stop() {
			<-p.quick
		}
	}()

	var c *process
	if !fresh {
		c = p.take()
	}
	if c == nil {
		if c, err = startProcess(); err != nil {
			return got, err
		}
	}
	if got, err = c.run(ctx, j); err != nil || got.Overrun != nil || j.alone() || !p.keep(c) {
		return got, c.end(err)
	}
	return got, nil
}

// hasRoom notes what c takes, and reports whether it may go on. The smallest
// processes get the room first, so that a hog cannot displace an ordinary job.
func (p *pool) hasRoom(c *process, now usage) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.ended {
		return true
	}
	p.memory[c] = now
	room, all, upToThis := int64(allMemory), int64(0), int64(0)
	for _, other := range p.memory {
		if other.alone {
			room = max(room-other.bytes, leastMemory)
		} else if all += other.bytes; other.bytes <= now.bytes {
			upToThis += other.bytes
		}
	}
	if all > room && len(p.idle) > 0 {
		go EndIdleProcesses()
		return true
	}
	if !now.alone && upToThis > room {
		delete(p.memory, c)
		return false
	}
	return true
}

func (p *pool) forget(c *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.ended = true
	delete(p.memory, c)
}

func (p *pool) take() (c *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle) - 1; n >= 0 {
		c, p.idle = p.idle[n], p.idle[:n]
	}
	return c
}

// keep reports whether there is a place for c among the idle.
func (p *pool) keep(c *process) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == quickProcesses {
		return false
	}
	if p.idle = append(p.idle, c); p.expiry == nil {
		p.expiry = time.AfterFunc(idleLife, EndIdleProcesses)
	}
	p.expiry.Reset(idleLife)
	return true
}

// EndIdleProcesses frees their memory. A program calls it before it exits, or they would end as orphans.
func EndIdleProcesses() {
	for c := processes.take(); c != nil; c = processes.take() {
		_ = c.end(nil)
	}
}
