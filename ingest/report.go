package ingest

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/event"
	"holdfast/internal/mask"
	"holdfast/internal/provider"
)

// Outcome is what became of a request. The set is fixed, so it can label a metric.
type Outcome string

// The outcomes.
const (
	Accepted      Outcome = "accepted"
	Duplicate     Outcome = "duplicate"
	Conflicting   Outcome = "conflicting"
	Handshake     Outcome = "handshake"
	Rejected      Outcome = "rejected"
	Unavailable   Outcome = "unavailable"
	UnknownSource Outcome = "unknown_source"
)

// Reason says why a request was not taken. The set is fixed, so it can label a metric.
type Reason = provider.Reason

// The reasons, beyond those of verification.
const (
	SenderNotAllowed Reason = "sender_not_allowed"
	MethodNotAllowed Reason = "method_not_allowed"
	HeadersTooLarge  Reason = "headers_too_large"
	BodyTooLarge     Reason = "body_too_large"
	LengthRequired   Reason = "length_required"
	BodyIncomplete   Reason = "body_incomplete"   // never stored
	Malformed        Reason = "malformed_request" // also with UnknownSource

	// With UnknownSource.
	UnknownPath Reason = "unknown_path"

	// With Unavailable.
	StorageUnavailable Reason = "storage_unavailable"
	OverShare          Reason = "over_share" // of the room, which other sources still have
	Busy               Reason = "busy"
	InternalError      Reason = "internal_error"
)

// Result is what became of a request.
type Result struct {
	Outcome Outcome
	Reason  Reason
	ID      event.ID // under which it was stored, or zero
	Secret  string   // the fingerprint of the secret that matched, if any
	Dropped bool     // rejected, and the quarantine had no room for it or for its body
	Kept    bool     // rejected, and stored with its body, so that it can be recovered
	// PushedOut is how many requests that may have been the provider's left the quarantine to make room.
	PushedOut int
	// Plausible says that a refused request may well have been the provider's, and not a stranger's.
	Plausible bool
	// Test says that an operator made the request up, so it proves nothing about the provider.
	Test bool
	// AlreadyRecovered says that Recover stored nothing, since an earlier call made the request ID.
	AlreadyRecovered bool
}

// Report tells of one arrival.
type Report struct {
	Result
	Source   string // "" if unknown
	Path     string // of a plausible request for no source, with what may be secret masked
	At       time.Time
	Duration time.Duration // from the head's arrival until the answer was ready
	// Recovered says that this is no arrival: a request rejected At has now verified.
	Recovered bool
}

// Observer hears of every request to a source or to an unknown path, and of every Relay, Emit and recovery.
type Observer interface {
	// Answered is called before the answer goes out, from many goroutines, and must not block.
	Answered(Report)
	// Ended is called likewise for each delivery that is dead on arrival.
	Ended(*event.Delivery)
}

// arrival is when and from whom a request came.
type arrival struct {
	at     time.Time
	uptime time.Duration
	sender string
	path   string // as sent; it may hold a secret
}

func (s *Server) arrive(sender string) arrival {
	return arrival{at: s.clock.Now(), uptime: s.clock.Uptime(), sender: sender}
}

// report tells the observer and the log. src may be nil; err is the store's, if any.
func (s *Server) report(src *source, a arrival, result Result, err error) {
	name, limit := "", s.strayLog
	if src != nil {
		name, limit = src.Name, src.logLimit
	}
	if s.observer != nil {
		report := Report{Result: result, Source: name, At: a.at, Duration: s.clock.Uptime() - a.uptime}
		if src == nil && result.Plausible {
			report.Path = mask.UnknownPath(s.sources.Load().config, a.path)
		}
		s.observer.Answered(report)
	}

	level, message, gate := slog.LevelDebug, "request taken", (*logGate)(nil)
	switch result.Outcome {
	case Rejected:
		level, message, gate = slog.LevelWarn, "request rejected", &limit.rejections
	case UnknownSource:
		level, message, gate = slog.LevelInfo, "request for no source", &limit.rejections
	case Unavailable:
		level, message, gate = slog.LevelError, "request turned away", &limit.failures
	}
	if !s.log.Enabled(context.Background(), level) {
		return
	}
	skipped, open := gate.pass(s.steady())
	if !open {
		return
	}
	line := []slog.Attr{
		slog.String("source", name), slog.String("outcome", string(result.Outcome)), slog.String("sender", a.sender),
	}
	if result.Reason != "" {
		line = append(line, slog.String("reason", string(result.Reason)))
	}
	if result.Reason == UnknownPath {
		line = append(line, slog.String("path", mask.UnknownPath(s.sources.Load().config, a.path)))
	}
	if !result.ID.IsZero() {
		line = append(line, slog.String("request", result.ID.String()))
	}
	if err != nil {
		line = append(line, slog.String("error", err.Error()))
	}
	if skipped > 0 {
		line = append(line, slog.Int64("not_logged", skipped))
	}
	s.log.LogAttrs(context.Background(), level, message, line...)
}

func (s *Server) reportDead(src *source, d event.Delivery) {
	if s.observer != nil {
		s.observer.Ended(&d)
	}
	if _, open := src.logLimit.deaths.pass(s.steady()); open {
		s.log.Warn("delivery is dead; `holdfast deliveries list --state dead` lists them all",
			"delivery", d.ID, "destination", d.Destination, "why", d.Detail)
	}
}

// logLimit keeps a flood out of the log. Rejections cannot crowd out failures.
type logLimit struct{ rejections, failures, deaths logGate }

func newLogLimit() *logLimit {
	const burst = 5
	return &logLimit{
		rejections: logGate{limiter: rate.NewLimiter(rate.Every(time.Minute), burst)},
		failures:   logGate{limiter: rate.NewLimiter(rate.Every(10*time.Second), burst)},
		deaths:     logGate{limiter: rate.NewLimiter(rate.Every(time.Minute), 1)},
	}
}

type logGate struct {
	limiter *rate.Limiter
	skipped atomic.Int64
}

// pass reports whether to log a line, and how many were skipped before it. A nil gate is open.
func (g *logGate) pass(now time.Time) (skipped int64, open bool) {
	switch {
	case g == nil:
		return 0, true
	case g.limiter.AllowN(now, 1):
		return g.skipped.Swap(0), true
	}
	g.skipped.Add(1)
	return 0, false
}
