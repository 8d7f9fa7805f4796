// Package leaktest fails a package's tests if they leave goroutines behind.
package leaktest

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"holdfast/internal/testkit/await"
)

// kept are the goroutines that libraries give no way to stop.
var kept = []goleak.Option{
	// It refreshes the Date header, from the first answer until the process ends.
	goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
	// It tidies a server's idle workers, and sleeps ten seconds before it sees that the server has stopped.
	goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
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
	// goleak allows goroutines half a second to end, which is too little on a busy machine.
	for wait := new(await.Wait); ; {
		err := goleak.Find(append(c.Also, kept...)...)
		if err == nil {
			return 0
		}
		if !wait.Pause() {
			fmt.Fprintln(os.Stderr, "FAIL: after the tests:", err)
			return 1
		}
	}
}
