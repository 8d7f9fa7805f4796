package wal

import "sync/atomic"

// growth tells one listener when a number of bytes has been written.
type growth struct {
	left   atomic.Int64
	signal chan struct{}
}

func (g *growth) wrote(n int64) {
	if left := g.left.Add(-n); left <= 0 && left+n > 0 {
		g.notify()
	}
}

func (g *growth) notify() {
	select {
	case g.signal <- struct{}{}:
	default:
	}
}

// AfterWriting returns a channel that receives once the store has written n
// more bytes, or has found the disk full. Each call replaces the one before.
func (s *Store) AfterWriting(n int64) <-chan struct{} {
	s.growth.left.Store(n)
	return s.growth.signal
}
