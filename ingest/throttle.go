package ingest

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// A flood can make one limit write 350 MB a day, which an SD card bears for
// years. The bursts are what keeps the real events behind a wrong secret: one
// sender may write as much as the quarantine holds, and must leave as much for others.
const (
	rejectedPerSecond      = 0.5
	rejectedBurst          = 10_000
	rejectedBytesPerSecond = 4 << 10
)

// throttle bounds the rate at which one source's rejected requests are written. Each signed rank
// has a limit of its own, so that what is less likely to be the provider's cannot use it up.
type throttle [ranks - rankPlausible]writeLimit

type writeLimit struct{ requests, bytes *rate.Limiter }

func newThrottle(size int64) (t throttle) {
	for i := range t {
		t[i].requests = rate.NewLimiter(rejectedPerSecond, 2*rejectedBurst)
		t[i].bytes = rate.NewLimiter(rejectedBytesPerSecond, int(2*min(size, math.MaxInt32/2)))
	}
	return t
}

func (t *throttle) of(r rank) writeLimit { return t[max(r-rankPlausible, 0)] }

// allows reports whether so much could be written now.
func (l writeLimit) allows(now time.Time, bytes, requests int64) bool {
	return l.bytes.TokensAt(now) >= float64(bytes) && l.requests.TokensAt(now) >= float64(requests)
}

func (l writeLimit) spend(now time.Time, bytes int64) {
	l.requests.ReserveN(now, 1)
	l.bytes.ReserveN(now, int(bytes))
}

// steady is a time for rate limits, which no step of the wall clock moves.
func (s *Server) steady() time.Time { return time.Unix(0, 0).Add(s.clock.Uptime()) }
