package scheduler

// Paused reports whether a configured destination is paused.
func (s *Scheduler) Paused(destination string) bool {
	l := (*s.lanes.Load())[destination]
	return l != nil && l.plan.Load() != nil && !l.status().PausedAt.IsZero()
}
