package await

import (
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
)

// blocked matches the stack of a goroutine that waits for another, a timer, a socket, a signal or a process.
var blocked = regexp.MustCompile(
	`(?s)^goroutine \d+ \[(chan |select|sync\.|sleep|IO wait|syscall.*\n(os/signal\.|os\.\(\*Process\)\.Wait))`)

// Idle returns once every other goroutine is blocked, at one instant. All that could happen without a timer
// or a packet has then happened, so a test that stops its fake clock can go on to check that something has not.
// The test must not be parallel.
func Idle(t testing.TB) {
	t.Helper()
	var wait Wait
	for {
		var dump strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // which stops the world, and lists the caller first
		others := strings.Split(dump.String(), "\n\n")[1:]
		if others = slices.DeleteFunc(others, blocked.MatchString); len(others) == 0 {
			return
		}
		if !wait.Pause() {
			t.Fatalf("still waiting for these to block:\n%s", strings.Join(others, "\n\n"))
		}
	}
}
