package route

import (
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"
	_ "time/tzdata" // for localtime, since the rest of the program is never initialized

	"golang.org/x/sys/unix"
)

const (
	// A job's remaining items are left undone after this long, or this much output.
	jobTime   = 20 * time.Millisecond
	jobOutput = 256 << 10
	// keptRules bounds the compiled rules that a process keeps.
	keptRules = 256
)

// A jq process never gets past this, so neither main nor any test has to provide for one.
func init() {
	if len(os.Args) == 2 && os.Args[1] == processFlag {
		go serve() // this goroutine is tied to its thread, which makes each wait dearer
		select {}
	}
}

// serve does the jobs on standard input until that ends, as it does when the gateway dies.
func serve() {
	detach()
	debug.SetGCPercent(200) // the heap is small, and nearly all garbage
	jobs, w := gob.NewDecoder(os.NewFile(0, "jobs")), newWatch(gob.NewEncoder(os.Stdout))
	w.send(reply{Protocol: protocol})
	rules := ruleCache{}
	for memory := int64(0); ; {
		var j job
		if jobs.Decode(&j) != nil {
			syscall.Exit(0)
		}
		rule, err := rules.get(j.Spec)
		if err != nil { // the gateway has compiled it, so this is another version
			syscall.Exit(1)
		}
		if memory != j.Memory {
			memory = j.Memory
			debug.SetMemoryLimit(memory - memory/8) // so that garbage does not reach the limit
		}
		do(&j, rule, w)
	}
}

func do(j *job, rule *Rule, w *watch) {
	w.begin(j)
	began, size := time.Now(), 0
	for _, t := range j.Items {
		e := evaluation{item: t, spec: &rule.spec, watch: w}
		decision, err := e.decide(rule)
		failure, _ := errors.AsType[*Error](err)
		w.finish(Outcome{decision, failure})
		if decision.Output != nil {
			size += len(decision.Output.Body)
		}
		if size > jobOutput || time.Since(began) > jobTime {
			break
		}
	}
	w.end()
}

// detach sheds what the process has from the gateway. Each step is a precaution that some systems do not offer.
func detach() {
	// These are meant for the gateway, but reach its whole process group or cgroup.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT)
	// What the gateway opens is closed on exec, but not what it inherited itself.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
	// A machine that runs out of memory must take this process, and not the gateway.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	_ = os.WriteFile("/proc/self/comm", []byte("holdfast-jq"), 0)
	_ = unix.SetNonblock(0, true) // Go then waits for jobs without a second thread
}

type ruleKey struct {
	filter, orderBy, transform string
	maxBody                    int64
}

type ruleCache map[ruleKey]*Rule

func (c ruleCache) get(spec Spec) (rule *Rule, err error) {
	key := ruleKey{spec.Filter, spec.OrderBy, spec.Transform, spec.MaxBody}
	if c[key] == nil {
		if len(c) == keptRules {
			clear(c)
		}
		c[key], err = Compile(spec)
	}
	return c[key], err
}
