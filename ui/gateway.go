package ui

import (
	"context"
	"io"

	"holdfast/internal/clock"
	"holdfast/internal/config"
)

// Runner runs a gateway until a signal or a failure ends it. main.go hands one
// to the command line, since nothing under ui/ may import the package that joins the parts.
type Runner func(Launch) error

// Launch says what a Runner is to run.
type Launch struct {
	Config *config.Config
	// Load reads the configuration again for a reload. It is nil when there is no file.
	Load  func() (*config.Config, error)
	Clock clock.Clock
	LogTo io.Writer
	// Started is called once requests are being taken. It must not block.
	Started func(Gateway)
}

// Gateway is a running Holdfast, as the command that started it sees it.
type Gateway interface {
	Config() *config.Config
	IngestURL() string
	AdminURL() string
	AdminToken() string
	// Busy reports whether a delivery is being routed or attempted.
	Busy() bool
	// Survey brings statistics and alerts up to the clock's present time.
	Survey(context.Context)
}
