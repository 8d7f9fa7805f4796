package scheduler

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/scheduler/transport"
)

// health is what an attempt shows of its destination.
type health uint8

const (
	healthUnknown health = iota // the fault was the message's
	healthUp
	healthUnreachable // it was not reached, so no message is to blame
	healthFailing     // it failed on this message, and perhaps would on any
	healthRefusing    // it has no such endpoint or denies access, for this message or for any
)

// verdict is the judgement on one attempt.
type verdict struct {
	delivered  bool
	retriable  bool
	health     health
	cause      string
	safety     event.Safety
	retryAfter time.Duration // 0 when the destination named no time
	stopsLane  bool          // retryAfter applies to the other deliveries too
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
			v.safety = event.MaybeProcessed
		}
		switch r.Failure {
		case transport.Unsendable:
		case transport.Refused, transport.TooLarge:
			v.safety = event.RefusedByDestination
		case transport.Declined:
			v.retriable, v.safety = true, event.RefusedByDestination
		case transport.LeaseExpired:
			v.retriable, v.safety = true, event.MaybeProcessed
		default:
			if v.retriable, v.health = true, healthUnreachable; r.Reached {
				v.health = healthFailing
			}
		}
	case status == 0 || status/100 == 2:
		return verdict{delivered: true, health: healthUp}
	default:
		v = verdict{cause: "HTTP " + strconv.Itoa(status), health: healthUp, safety: event.RefusedByDestination}
		switch status {
		case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
			v.retriable = true
		default:
			v.retriable = status/100 == 5 || slices.Contains(policy.RetryOn, status)
		}
		if refusesAll(status) {
			v.health = healthRefusing
		}
		if status/100 == 5 {
			v.health = healthFailing
			// A handler may crash, or a proxy give up, after the side effect.
			if status != http.StatusServiceUnavailable && status != http.StatusNotImplemented {
				v.safety = event.MaybeProcessed
			}
		}
		if wish, ok := parseRetryAfter(r.Headers.Get("Retry-After"), now); ok && v.retriable {
			v.retryAfter = max(wish, time.Second)
			v.stopsLane = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
		}
	}
	if v.retryAfter > 0 {
		v.retryAfter = max(min(v.retryAfter, policy.MaxAge), time.Second)
	}
	return v
}

// refusesAll reports whether a status is one that a bad deploy gives to every request.
func refusesAll(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// statusOriginTimeout is Cloudflare's own 504.
const statusOriginTimeout = 524

// timedOut reports whether Holdfast, or a proxy before the application, gave up waiting for an answer.
func timedOut(r *transport.Result, took time.Duration) bool {
	if r.Status == http.StatusGatewayTimeout || r.Status == statusOriginTimeout {
		return took >= immediate
	}
	return r.Failure == transport.Timeout && r.Reached
}

// seconds is wider than RFC 9110's digits: servers that print a float or a duration mean it too.
var seconds = regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+) ?s?$`)

// parseRetryAfter reads seconds or a date. Of a header that a proxy has joined to a second, the first counts.
func parseRetryAfter(value string, now time.Time) (time.Duration, bool) {
	value = strings.TrimSpace(value)
	first, _, _ := strings.Cut(value, ",")
	if match := seconds.FindStringSubmatch(first); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64) // out of range it is infinite, which is what was meant
		return time.Duration(min(n, math.MaxUint32) * float64(time.Second)), true
	}
	for _, layout := range [...]string{time.RFC1123, time.RFC1123Z, time.RFC850, time.ANSIC, time.RFC3339} {
		if date, err := time.Parse(layout, value); err == nil {
			return date.Sub(now), true
		}
	}
	return 0, false
}
