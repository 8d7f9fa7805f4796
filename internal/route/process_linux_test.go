package route

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/testkit/await"
)

// idleProcess returns the process that will do the next job, which is a new one.
func idleProcess(t *testing.T) *os.Process {
	EndIdleProcesses()
	outcome(t, mustCompile(t, Spec{Filter: "true"}), request(""))
	c := processes.take()
	defer processes.keep(c)
	return c.cmd.Process
}

func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

func userTicks(pid int) (ticks int) {
	if stat := strings.Fields(procFile(pid, "stat")); len(stat) > 13 {
		ticks, _ = strconv.Atoi(stat[13])
	}
	return ticks
}

func TestAProcessInheritsNothing(t *testing.T) {
	t.Setenv("CANARY", "1")
	file, err := os.Create(filepath.Join(t.TempDir(), "canary"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	inheritable, err := syscall.Dup(int(file.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inheritable)
	pid := idleProcess(t).Pid
	if env, score := procFile(pid, "environ"), procFile(pid, "oom_score_adj"); strings.Contains(env, "CANARY") || score != "1000\n" {
		t.Errorf("it has %q, and a score of %q", env, score)
	}
	if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, inheritable)); target == file.Name() {
		t.Error("it has the gateway's descriptor")
	}
}

func TestSignalsFromOutsideFailNoExpression(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const limit = 500 * time.Millisecond
	rule := mustCompile(t, Spec{Transform: `[range(20000)] | length`, Timeout: limit})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSEGV, syscall.SIGSTOP} {
		p := idleProcess(t)
		time.AfterFunc(time.Millisecond, func() { _ = p.Signal(signal) })
		time.AfterFunc(2*limit, func() { _ = p.Signal(syscall.SIGCONT) })
		for range 3 {
			if got := outcome(t, rule, request("")); got != "sends 20000" {
				t.Errorf("after %v: %s", signal, got)
			}
		}
	}
}

func TestAProcessSurvivesAnUpgradeAndDiesWithTheGateway(t *testing.T) {
	if path := os.Getenv("GATEWAY_BINARY"); path != "" {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		pid := idleProcess(t).Pid
		idle := userTicks(pid)
		runForever(t, 1)
		await.Until(t, "the job", func() bool { return userTicks(pid) > idle+3 })
		fmt.Println(pid)
		time.Sleep(time.Minute)
		return
	}
	path := filepath.Join(t.TempDir(), "gateway")
	if out, err := exec.Command("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), path).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	gateway := exec.CommandContext(t.Context(), path, "-test.run", t.Name())
	gateway.Env = append(os.Environ(), "GATEWAY_BINARY="+path)
	out, err := gateway.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	var line string
	_, _ = fmt.Fscan(out, &line)
	_ = gateway.Process.Kill()
	_ = gateway.Wait()
	pid, err := strconv.Atoi(line)
	if err != nil {
		t.Fatal(err)
	}
	await.Until(t, "its end", func() bool {
		stat := procFile(pid, "stat")
		return stat == "" || strings.Contains(stat, ") Z ")
	})
}

// Each hog stays under usualMemory, but together they would take twice allMemory.
func TestMemoryIsBoundedAcrossProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const hogs, hog = 8, `("x" * 30000000) as $kept | `
	EndIdleProcesses()
	t.Run("that never end", func(t *testing.T) {
		startEndless(t, hog+forever+` | $kept`, hogs)
		await.Until(t, "some to make way", func() bool { return len(aloneTurn) == 1 && childrenMemory() <= allMemory })
		if got := outcome(t, mustCompile(t, Spec{Transform: `.body`}), request(`1`)); got != "sends 1" {
			t.Errorf("an ordinary expression %s", got)
		}
	})
	t.Run("that all get their turn", func(t *testing.T) {
		rule := mustCompile(t, Spec{Transform: hog + `last(range(300000)) | $kept | utf8bytelength`, Timeout: time.Hour})
		var all sync.WaitGroup
		for range hogs {
			all.Go(func() {
				if got := outcome(t, rule, request("")); got != "sends 30000000" {
					t.Error(got)
				}
			})
		}
		all.Wait()
	})
}

// childrenMemory asks the system, and not the pool.
func childrenMemory() (sum int64) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if stat := strings.Fields(procFile(pid, "stat")); len(stat) > 3 && stat[3] == strconv.Itoa(os.Getpid()) {
			sum += (&process{cmd: &exec.Cmd{Process: &os.Process{Pid: pid}}}).privateMemory()
		}
	}
	return sum
}
