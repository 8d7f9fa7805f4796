package config_test

import (
	"os"
	"testing"

	"holdfast/internal/config"
	"holdfast/scheduler/transport/kinds"
)

// TestMain lends the real kinds to the tests inside the package, which
// cannot import them, since the transports import config.
func TestMain(m *testing.M) {
	config.AllKinds = kinds.All
	os.Exit(m.Run())
}
