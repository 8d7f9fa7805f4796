package route

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// processFlag, as the only argument, makes any binary with this package a jq process.
const processFlag = "--jq-process"

var (
	errCrashed  = errors.New("the jq process crashed")
	errTooLarge = errors.New("the jq process took too much memory")
	errNoRoom   = errors.New("the jq processes took too much memory together")
	errSilent   = errors.New("the jq process did not answer")
	errVersion  = errors.New("the jq process is of another version; restart Holdfast")
)

// process is the gateway's end of a jq process.
type process struct {
	cmd     *exec.Cmd
	jobs    *gob.Encoder
	replies *gob.Decoder
	ended   bool // guarded by the pool's lock
}

func startProcess() (c *process, err error) {
	path, err := os.Executable()
	if runtime.GOOS == "linux" {
		// This link leads to the running binary even after an upgrade has replaced its file.
		c, err = startCommand("/proc/self/exe", "holdfast", processFlag)
		if errors.Is(err, syscall.ENOEXEC) {
			// The kernel cannot run this binary, so an emulator does. qemu-user disguises only the link above.
			c, err = startCommand("/proc/thread-self/exe", "qemu", path, processFlag)
		}
	} else if err == nil {
		c, err = startCommand(path, "holdfast", processFlag)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a jq process: %w", err)
	}
	return c, nil
}

func startCommand(path string, args ...string) (*process, error) {
	// With one processor, an expression's processor time passes no faster than the clock's.
	cmd := &exec.Cmd{Path: path, Args: args, Dir: "/", Env: []string{"GOMAXPROCS=1"}}
	for _, name := range []string{"TZ", "ZONEINFO"} { // for localtime
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	jobs, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		cmd.Err = err // Start then fails, and closes the other pipe
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{cmd: cmd, jobs: gob.NewEncoder(jobs), replies: gob.NewDecoder(replies)}, nil
}

// run returns the reply to j. With an error, it holds what was traced until then.
func (c *process) run(ctx context.Context, j *job) (got reply, err error) {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	spare := context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })
	defer time.AfterFunc(lookEvery, func() { kill(c.oversee(ctx, j)) }).Stop()

	for err = c.jobs.Encode(j); err == nil; {
		var next reply
		if err = c.replies.Decode(&next); err != nil || next.Protocol == protocol {
			continue
		}
		if next.Protocol != 0 {
			err = errVersion
			break
		}
		next.Outcomes = append(got.Outcomes, next.Outcomes...)
		if got = next; got.Setting == "" {
			break
		}
	}
	if !spare() {
		err = context.Cause(ctx)
	}
	return got, err
}

// oversee looks for what the process's own watch cannot see, and returns a reason to kill it. The watch knows
// nothing of other processes, and gets no turn during one long copy, or while the process is suspended.
func (c *process) oversee(ctx context.Context, j *job) error {
	const overhead = 32 << 20 // of Go's runtime, and of an emulator
	// Looks are counted instead of time, so that a pause of the whole machine counts as one.
	patience := time.Minute/lookEvery + 10*(j.WallTime/lookEvery)
	for ; patience > 0 && ctx.Err() == nil; patience-- {
		if used := c.privateMemory(); used > j.Memory+overhead {
			return errTooLarge
		} else if !processes.hasRoom(c, usage{used, j.alone()}) {
			return errNoRoom
		}
		time.Sleep(lookEvery)
	}
	return errSilent
}

// privateMemory is 0 on a system without /proc.
func (c *process) privateMemory() int64 {
	var size, resident, shared int64
	pages, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", c.cmd.Process.Pid))
	_, _ = fmt.Sscan(string(pages), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}

// end kills the process. Given the error that run met, it returns one that says what became of the process.
func (c *process) end(err error) error {
	const fatalError = 2 // the exit status that Go gives one
	_ = c.cmd.Process.Kill()
	exit := c.cmd.Wait()
	processes.forget(c)
	switch {
	case slices.Contains([]error{nil, errTooLarge, errNoRoom, errSilent, errVersion}, err):
		return err
	case c.cmd.ProcessState.ExitCode() == fatalError:
		return errCrashed
	case exit != nil:
		err = exit
	}
	return fmt.Errorf("the jq process was lost: %w", err)
}
