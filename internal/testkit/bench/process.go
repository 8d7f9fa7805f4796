//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a server under test. Its usage adds up across restarts.
type process struct {
	argv    []string
	address string
	log     string

	cmd     *exec.Cmd
	cpu     time.Duration
	peakMB  int64
	written int64
}

// start returns once the server answers, and how long that took.
func (p *process) start() time.Duration {
	if p.answers() {
		panic("something already listens on " + p.address)
	}
	log := must(os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer log.Close()
	p.cmd = exec.Command(p.argv[0], p.argv[1:]...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began := time.Now()
	check(p.cmd.Start())
	for !p.answers() {
		if time.Since(began) > 30*time.Second {
			panic(fmt.Sprintf("%s did not start:\n%s", p.argv[0], must(os.ReadFile(p.log))))
		}
		time.Sleep(2 * time.Millisecond)
	}
	return time.Since(began)
}

// answers takes any reaction to a malformed request, so that it serves for TLS too.
func (p *process) answers() bool {
	conn, err := net.DialTimeout("tcp", p.address, time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(30 * time.Second)))
	_, _ = conn.Write([]byte("hello\r\n\r\n"))
	_, err = conn.Read(make([]byte, 1))
	return !os.IsTimeout(err)
}

// kill ends the process with SIGKILL, and books what it used.
func (p *process) kill() {
	if p.cmd == nil {
		return
	}
	cpu, megabytes := p.children()
	p.cpu += cpu
	p.peakMB = max(p.peakMB, p.megabytes("VmHWM")+megabytes)
	p.written += p.bytesWritten()
	check(p.cmd.Process.Kill())
	_ = p.cmd.Wait() // it was killed
	p.cpu += p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	p.cmd = nil
}

// children returns what the server's jq processes that are still running have used.
// The binary's pages are shared, and left out.
func (p *process) children() (cpu time.Duration, megabytes int64) {
	const tick = 10 * time.Millisecond
	for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
		stat, _ := os.ReadFile(dir + "/stat") // it may have ended
		f := strings.Fields(string(stat))
		if len(f) < 15 || f[1] != "(holdfast-jq)" || f[3] != strconv.Itoa(p.cmd.Process.Pid) {
			continue
		}
		cpu += tick * time.Duration(must(strconv.Atoi(f[13]))+must(strconv.Atoi(f[14])))
		var size, resident, shared int64
		pages, _ := os.ReadFile(dir + "/statm")
		_, _ = fmt.Sscan(string(pages), &size, &resident, &shared)
		megabytes += (resident - shared) * int64(os.Getpagesize()) >> 20
	}
	return cpu, megabytes
}

func (p *process) megabytes(field string) int64 { return p.proc("status", field) >> 10 }
func (p *process) bytesWritten() int64          { return p.proc("io", "write_bytes") }

func (p *process) proc(file, field string) int64 {
	text := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file)))
	_, rest, found := strings.Cut(string(text), "\n"+field+":")
	if !found {
		panic(fmt.Sprintf("%s has ended:\n%s", p.argv[0], must(os.ReadFile(p.log))))
	}
	return must(strconv.ParseInt(strings.Fields(rest)[0], 10, 64))
}
