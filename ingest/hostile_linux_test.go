package ingest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
)

const serveVariable = "HOLDFAST_TEST_SERVE"

// BenchmarkHostile sends twenty 25 MB uploads and a stream of small events past
// hostile senders, to a server in a process of its own.
func BenchmarkHostile(b *testing.B) {
	if os.Getenv(serveVariable) != "" {
		g := start(b, githubSource, onRealDisk(b), func(o *Options) { o.Clock, o.Observer = clock.System{}, nil })
		fmt.Println("address", g.address)
		must(io.Copy(io.Discard, os.Stdin))
		b.SkipNow()
	}
	declared := head("POST", "/in/github", length(32<<20))
	for _, c := range []struct {
		name          string
		idle, stalled int
		sent          int
	}{{"alone", 0, 0, 0}, {"silent", 1000, 500, 0}, {"1KB", 1000, 500, 1000}, {"200KB", 1000, 500, 200_000}, {"2MB", 1000, 500, 2_000_000}} {
		b.Run(c.name, func(b *testing.B) {
			g, peak := startProcess(b)
			upload := g.uploader(25_000_000)
			defer g.stall(c.idle, "")()
			defer g.stall(c.idle, "POST /in/github HTTP/1.1\r\nHost: a")()
			defer g.stall(c.stalled, declared+noise(c.sent))()
			time.Sleep(time.Second)

			var slowest time.Duration
			for b.Loop() {
				done := make(chan struct{})
				go func() {
					together(20, func(int) { upload() })
					close(done)
				}()
				for running := true; running; {
					began := time.Now()
					equal(b, "small request", g.do(event(secret, "", "{}")).status, 200)
					slowest = max(slowest, time.Since(began))
					select {
					case <-done:
						running = false
					case <-time.After(20 * time.Millisecond):
					}
				}
			}
			b.ReportMetric(peak(), "peak-MB")
			b.ReportMetric(float64(slowest.Milliseconds()), "slowest-small-ms")
		})
	}
}

// startProcess returns a gateway that can only be dialled, and a way to read its peak resident MB.
func startProcess(b *testing.B) (g *gateway, peak func() float64) {
	server := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkHostile$")
	server.Env = append(os.Environ(), serveVariable+"=1", "GOGC=50") // as holdfast serve sets it
	server.Stderr = os.Stderr
	in, out := must(server.StdinPipe()), bufio.NewReader(must(server.StdoutPipe()))
	equal(b, "Start", server.Start(), nil)
	b.Cleanup(func() {
		_ = in.Close()
		equal(b, "Wait", server.Wait(), nil)
	})
	g = &gateway{t: b}
	for g.address == "" {
		_, g.address, _ = strings.Cut(strings.TrimSpace(must(out.ReadString('\n'))), "address ")
	}
	return g, func() (mb float64) {
		_, line, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid)))), "VmHWM:")
		must(fmt.Sscan(line, &mb))
		return mb * 1024 / 1e6
	}
}
