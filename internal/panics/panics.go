// Package panics words a recovered panic for the log.
package panics

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Describe returns what went wrong and where. Only the runtime's messages are
// sure to quote no payload or secret, so of any other cause it gives the type.
func Describe(cause any) string {
	what := fmt.Sprintf("%T", cause)
	if err, ok := cause.(runtime.Error); ok {
		what = err.Error()
	}
	return what + "\n" + string(debug.Stack())
}
