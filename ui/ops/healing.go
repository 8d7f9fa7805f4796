package ops

import "context"

// WatchHealing is called before an operation. If that fails, the function that it returns
// waits for any damage that was met meanwhile to be healed, and reports whether to try again.
func (s *Service) WatchHealing() func(context.Context) bool {
	before := s.o.Store.DamageMet()
	return func(ctx context.Context) bool { return s.o.Store.DamageMet() != before && s.o.Store.AwaitHealing(ctx) }
}
