package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tuneRuntime sets Go's knobs for a server, where the environment has not.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		// Most of the heap is Pebble's memtables and cache, which cost little to mark.
		debug.SetGCPercent(50)
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == 1 {
		// A lone processor sits in each fsync, reading no requests, so every commit group has one member.
		runtime.GOMAXPROCS(2)
	}
}
