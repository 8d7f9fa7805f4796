package ops

import (
	"cmp"
	"context"

	"holdfast/internal/api"
	"holdfast/internal/monitor"
)

// Stats returns the traffic of the last hour, day or week. No period is an hour.
func (s *Service) Stats(_ context.Context, period api.Period) (api.Stats, error) {
	return monitor.ReadStats(s.o.Store, s.o.Clock.Now(), cmp.Or(period, api.Hour))
}
