package ops

import (
	"cmp"
	"context"

	"holdfast/internal/api"
)

// Stats returns the traffic of the last hour, day or week. No period is an hour.
func (s *Service) Stats(_ context.Context, period api.Period) (api.Stats, error) {
	return s.o.Stats(cmp.Or(period, api.Hour))
}
