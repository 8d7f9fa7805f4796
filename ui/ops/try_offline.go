package ops

import (
	"context"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/wire"
)

// TryOffline is Service.Try without a store, so for a supplied request alone.
func TryOffline(ctx context.Context, c *config.Config, t wire.Try) (wire.Tried, error) {
	t.RequestID = ""
	s := Service{o: Options{Clock: clock.System{}, Config: func() *config.Config { return c }}}
	return s.Try(ctx, t)
}
