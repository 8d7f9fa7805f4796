package await

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
)

// working reports whether any goroutine but the caller's has a processor or is waiting for one.
func working() bool {
	counts := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
	metrics.Read(counts)
	return counts[0].Value.Uint64()+counts[1].Value.Uint64() > 1
}

// crowding is how many threads have lately wanted each core. It is 0 outside Linux.
func crowding() (load float64) {
	text, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscan(string(text), &load)
	return load / float64(runtime.NumCPU())
}

// childTicks is the processor time of this process's living children, in hundredths of a second. It is 0 outside Linux.
func childTicks() (ticks int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // it may have ended
		_, afterName, _ := strings.Cut(string(stat), ") ")
		if f := strings.Fields(afterName); len(f) > 12 && f[1] == strconv.Itoa(os.Getpid()) {
			user, _ := strconv.Atoi(f[11])
			system, _ := strconv.Atoi(f[12])
			ticks += user + system
		}
	}
	return ticks
}
