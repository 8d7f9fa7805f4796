package gateway

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// softMemory is what Go's own memory is kept under while what is in use leaves room.
// The binary and the spooled bodies come on top.
const softMemory = 160 << 20

// tuneRuntime sets Go's knobs for a server, where the environment has not.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		// Most of the heap is Pebble's memtables and cache, which cost little to mark.
		debug.SetGCPercent(70)
	}
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		limitMemory()
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == 1 {
		// A lone processor sits in each fsync, reading no requests, so every commit group has one member.
		runtime.GOMAXPROCS(2)
	}
}

// limitMemory sets the soft limit now and after every collection. A fixed one
// would have the collector run without pause once more than that is really needed.
func limitMemory() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/metadata/mspan/inuse:bytes"},
		{Name: "/memory/classes/other:bytes"},
	}
	metrics.Read(samples)
	var needed int64
	for _, sample := range samples {
		needed += int64(sample.Value.Uint64())
	}
	debug.SetMemoryLimit(memoryLimit(needed))
	runtime.AddCleanup(new(*byte), func(struct{}) { limitMemory() }, struct{}{})
}

// memoryLimit leaves room for garbage: a little just past softMemory, and far past it more than GOGC takes.
func memoryLimit(needed int64) int64 {
	return max(softMemory, needed+needed/6, 2*needed-softMemory)
}
