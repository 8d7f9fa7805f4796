// Package leaktest fails a package's tests if they leave goroutines behind.
package leaktest

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"holdfast/internal/testkit/await"
)

// kept are the goroutines that libraries give no way to stop, and those that were excused.
var kept = []goleak.Option{
	// It refreshes the Date header, from the first answer until the process ends.
	goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
	// It tidies a server's idle workers, and sleeps ten seconds before it sees that the server has stopped.
	goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	// One for each core, from the first compressed body on.
	goleak.IgnoreAnyFunction("github.com/valyala/fasthttp/stackless.funcWorker"),
}

// Main is the body of a TestMain. Each of also names goroutines that only this package's libraries keep.
func Main(m *testing.M, also ...goleak.Option) { os.Exit(Checked{m, also}.Run()) }

// Checked is a package's tests and then the check, for a TestMain that hands them on, as to testscript.Main.
type Checked struct {
	Tests *testing.M
	Also  []goleak.Option
}

// Run returns the exit code.
func (c Checked) Run() int {
	if code := c.Tests.Run(); code != 0 {
		return code
	}
	if err := find(c.Also); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: after the tests:", err)
		return 1
	}
	return 0
}

// Excuse is for a test that halts a store, whose goroutines then stay parked until the process exits.
// It checks the tests that came before, and lets pass what this one leaves. The test must not be parallel.
func Excuse(t *testing.T, also ...goleak.Option) {
	t.Helper()
	if err := find(also); err != nil {
		t.Errorf("before this test: %v", err)
	}
	t.Cleanup(func() { kept = append(kept, goleak.IgnoreCurrent()) })
}

// find waits for longer than goleak's half second, which is too little on a busy machine.
func find(also []goleak.Option) error {
	for wait := new(await.Wait); ; {
		if err := goleak.Find(slices.Concat(kept, also)...); err == nil || !wait.Pause() {
			return err
		}
	}
}
