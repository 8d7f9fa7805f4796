package ingest

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"holdfast/wal"
)

// A flood can make a source write 350 MB a day, which an SD card bears for
// years. The bursts are what keeps the real events behind a wrong secret:
// as many bytes as the quarantine holds.
const (
	rejectedPerSecond      = 0.5
	rejectedBurst          = 10_000
	rejectedBytesPerSecond = 4 << 10
)

// throttle bounds the rate at which one source's rejected requests are written.
type throttle struct {
	size     int64 // of the quarantine
	requests *rate.Limiter
	bytes    *rate.Limiter
}

func newThrottle(size int64) *throttle {
	return &throttle{
		size:     size,
		requests: rate.NewLimiter(rejectedPerSecond, rejectedBurst),
		bytes:    rate.NewLimiter(rejectedBytesPerSecond, int(min(size, math.MaxInt32))),
	}
}

// steady is a time for rate limits, which no step of the wall clock moves.
func (s *Server) steady() time.Time { return time.Unix(0, 0).Add(s.clock.Uptime()) }

// label notes the event that a rejected request says it is, so that it can be found. It proves and claims nothing.
func (src *source) label(r *wal.Request) {
	sent := r.Request
	if _, compressed := sent.Headers.Lookup("Content-Encoding"); compressed {
		sent.Body = nil // a stranger must not make Holdfast expand anything
	}
	found := src.Verifier.Identify(&sent)
	r.EventID, r.EventType = found.EventID, found.EventType
}

// quarantine keeps what it can of a rejected request. dropped says that it, or its body, had no room.
// Only strangers are throttled; a source without a URL hears from none.
func (s *Server) quarantine(src *source, r *wal.Request) (id wal.ID, dropped bool, err error) {
	t, now, throttled := src.throttle, s.steady(), src.Path != ""
	if throttled && !t.requests.AllowN(now, 1) {
		return wal.ID{}, true, nil
	}
	head := r.HeadSize()
	if throttled && !t.bytes.AllowN(now, head) {
		return wal.ID{}, true, nil
	}
	// No one body may push out most of the others.
	if size := len(r.Body); int64(size) > t.size/2 || throttled && !t.bytes.AllowN(now, size) {
		r.Body, r.BodySize, r.BodyDropped, dropped = nil, size, true, true
	}
	src.label(r)
	if err := s.store.Append(r, wal.Admission{Quarantine: t.size}); err != nil {
		return wal.ID{}, true, err
	}
	return r.ID, dropped, nil
}
