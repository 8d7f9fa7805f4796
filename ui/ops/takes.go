package ops

// Takes returns nil when an event of that source could be made durable now. For "" it is Healthy.
func (s *Service) Takes(source string) error { return s.o.Store.Takes(source) }
