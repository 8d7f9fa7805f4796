package scheduler

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/wal"
)

// health is what an attempt shows of its destination.
type health uint8

const (
	healthUnknown health = iota // the fault was the message's
	healthUp
	healthDown
)

// verdict is the judgement on one attempt.
type verdict struct {
	delivered  bool
	retriable  bool
	health     health
	cause      string
	safety     wal.Safety
	retryAfter time.Duration // 0 when the destination named no time
	holdsLane  bool          // retryAfter applies to the other deliveries too
	// otherSecret says that the refusal may be of the signature, and that another secret is left to try.
	otherSecret bool
}

// classify is the one place where a result is judged.
func classify(r *transport.Result, policy *config.Retry, now time.Time) verdict {
	var v verdict
	switch status := r.Status; {
	case r.Failure != "":
		v = verdict{cause: string(r.Failure), retryAfter: r.RetryAfter}
		if r.Reached {
			v.safety = wal.MaybeProcessed
		}
		switch r.Failure {
		case transport.Unsendable:
		case transport.Refused, transport.TooLarge:
			v.safety = wal.RefusedByDestination
		case transport.Declined:
			v.retriable, v.safety = true, wal.RefusedByDestination
		case transport.LeaseExpired:
			v.retriable, v.safety = true, wal.MaybeProcessed
		default:
			v.retriable, v.health = true, healthDown
		}
	case status == 0 || status/100 == 2:
		return verdict{delivered: true, health: healthUp}
	default:
		v = verdict{cause: "HTTP " + strconv.Itoa(status), health: healthUp, safety: wal.RefusedByDestination}
		switch status {
		case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
			v.retriable = true
		default:
			v.retriable = status/100 == 5 || slices.Contains(policy.RetryOn, status)
		}
		if status/100 == 5 {
			v.health = healthDown
			// A handler may crash, or a proxy give up, after the side effect.
			if status != http.StatusServiceUnavailable && status != http.StatusNotImplemented {
				v.safety = wal.MaybeProcessed
			}
		}
		if wish, ok := parseRetryAfter(r.Headers.Get("Retry-After"), now); ok && v.retriable {
			v.retryAfter = max(wish, time.Second)
			v.holdsLane = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
		}
	}
	if v.retryAfter > 0 {
		v.retryAfter = max(min(v.retryAfter, policy.MaxAge), time.Second)
	}
	return v
}

func parseRetryAfter(value string, now time.Time) (time.Duration, bool) {
	value = strings.TrimSpace(value)
	// Out of range, ParseUint returns the largest number, which is what was meant.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(value)
	return date.Sub(now), err == nil
}
