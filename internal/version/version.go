// Package version says which Holdfast this is.
package version

import (
	"runtime/debug"
	"strings"
	"sync"
)

// stamp is set by packaging/build, with the linker's -X flag.
var stamp string

// String is the release's version or, failing that, the one that Go took from the checkout.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}

// UserAgent names Holdfast in the requests that it makes. Firewalls refuse those that have no name.
func UserAgent() string { return userAgent() }

var userAgent = sync.OnceValue(func() string { return "holdfast/" + String() })
