package ops

import (
	"cmp"
	"context"

	"holdfast/internal/wire"
)

// Stats returns the traffic of the last hour, day or week. No period is an hour.
func (s *Service) Stats(_ context.Context, period wire.Period) (wire.Stats, error) {
	return s.o.Stats(cmp.Or(period, wire.Hour))
}
