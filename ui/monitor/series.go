package monitor

import (
	"fmt"
	"io"

	"github.com/VictoriaMetrics/metrics"

	"holdfast/ingest"
	"holdfast/internal/provider"
)

// family is one metric. The library writes no help text, so each has a set of its own, to be written under its header.
type family struct {
	name, kind, help string
	bounds           []float64
	set              *metrics.Set
}

func writeHeader(w io.Writer, name, kind, help string) {
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

// registry is one gateway's counters and histograms.
type registry struct {
	families []*family

	requests, dropped                             *family
	deliveries, attempts, replayed                *family
	attemptsPerDelivery, attemptDuration, latency *family

	strays        *metrics.Counter
	ingest, fsync *metrics.PrometheusHistogram
}

func newRegistry() *registry {
	r := &registry{}
	add := func(name, help string, bounds ...float64) *family {
		f := &family{name: name, kind: "counter", help: help, bounds: bounds, set: metrics.NewSet()}
		if bounds != nil {
			f.kind = "histogram"
		}
		r.families = append(r.families, f)
		return f
	}
	var own owned
	disk := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}
	r.requests = add("holdfast_requests_total", "Requests to a source, by outcome and the reason for a refusal.")
	r.strays = own.counter(add("holdfast_stray_requests_total", "Requests that named no source."), "")
	r.dropped = add("holdfast_quarantine_dropped_total", "Rejected requests that the quarantine had no room to keep whole.")
	r.ingest = own.histogram(add("holdfast_ingest_duration_seconds", "Time from an event's headers to its acknowledgement, fsync included.", disk...), "")
	r.fsync = own.histogram(add("holdfast_fsync_duration_seconds", "Time that each fsynced commit took.", disk...), "")
	r.deliveries = add("holdfast_deliveries_total", "Deliveries that became delivered or dead.")
	r.attempts = add("holdfast_attempts_total", "Attempts, by whether they were a delivery's first and by what followed.")
	r.replayed = add("holdfast_replayed_deliveries_total", "Deliveries made by a replay, counted at their first attempt.")
	r.attemptsPerDelivery = add("holdfast_attempts_per_delivery", "Attempts that a delivery had when one left it delivered or dead.", 1, 2, 3, 5, 10, 25)
	r.attemptDuration = add("holdfast_attempt_duration_seconds", "Time that the destination took over an attempt.", .005, .025, .1, .25, .5, 1, 2.5, 10, 30)
	r.latency = add("holdfast_delivery_latency_seconds", "Time from receipt to delivery, without replays.", .01, .05, .25, 1, 5, 30, 300, 3600, 86400)
	return r
}

// owned is the series of one name, which leave with it.
type owned []func()

func (o *owned) name(f *family, labels string) string {
	name := f.name + labels
	*o = append(*o, func() { f.set.UnregisterMetric(name) })
	return name
}

func (o *owned) counter(f *family, labels string) *metrics.Counter {
	return f.set.NewCounter(o.name(f, labels))
}

func (o *owned) histogram(f *family, labels string) *metrics.PrometheusHistogram {
	return f.set.NewPrometheusHistogramExt(o.name(f, labels), f.bounds)
}

func (o *owned) remove() {
	for _, unregister := range *o {
		unregister()
	}
}

// labels takes names and values in turn. The configuration allows no name that would need escaping.
func labels(pairs ...string) string {
	text, separator := "", "{"
	for i := 0; i < len(pairs); i += 2 {
		text += separator + pairs[i] + `="` + pairs[i+1] + `"`
		separator = ","
	}
	return text + "}"
}

// requestKinds is every outcome with each of its reasons. A reason that is not here counts under its outcome's last.
var requestKinds = [...]struct {
	outcome ingest.Outcome
	reason  ingest.Reason
}{
	{ingest.Accepted, ""},
	{ingest.Duplicate, ""},
	{ingest.Conflicting, ""},
	{ingest.Handshake, ""},
	{ingest.Rejected, provider.SignatureMissing},
	{ingest.Rejected, provider.SignatureMalformed},
	{ingest.Rejected, provider.SignatureMismatch},
	{ingest.Rejected, provider.TimestampStale},
	{ingest.Rejected, ingest.SenderNotAllowed},
	{ingest.Rejected, ingest.MethodNotAllowed},
	{ingest.Rejected, ingest.HeadersTooLarge},
	{ingest.Rejected, ingest.BodyTooLarge},
	{ingest.Rejected, ingest.LengthRequired},
	{ingest.Rejected, ingest.BodyIncomplete},
	{ingest.Rejected, ingest.Malformed},
	{ingest.Unavailable, ingest.StorageUnavailable},
	{ingest.Unavailable, ingest.OverShare},
	{ingest.Unavailable, ingest.Busy},
	{ingest.Unavailable, ingest.InternalError},
}

type sourceSeries struct {
	owned
	requests [len(requestKinds)]*metrics.Counter
	dropped  *metrics.Counter
}

func (r *registry) addSource(name string) *sourceSeries {
	s := &sourceSeries{}
	for i, kind := range requestKinds {
		pairs := []string{"source", name, "outcome", string(kind.outcome)}
		if kind.reason != "" {
			pairs = append(pairs, "reason", string(kind.reason))
		}
		s.requests[i] = s.counter(r.requests, labels(pairs...))
	}
	s.dropped = s.counter(r.dropped, labels("source", name))
	return s
}

func (s *sourceSeries) count(outcome ingest.Outcome, reason ingest.Reason) {
	var counter *metrics.Counter
	for i := range requestKinds {
		if requestKinds[i].outcome == outcome {
			if counter = s.requests[i]; requestKinds[i].reason == reason {
				break
			}
		}
	}
	if counter != nil {
		counter.Inc()
	}
}

type attemptSeries struct{ delivered, retried, failed *metrics.Counter }

type destinationSeries struct {
	owned
	first, later                                  attemptSeries
	delivered, dead, replayed                     *metrics.Counter
	attemptsPerDelivery, attemptDuration, latency *metrics.PrometheusHistogram
}

func (r *registry) addDestination(name string) *destinationSeries {
	s, own := &destinationSeries{}, labels("destination", name)
	attempts := func(which string) attemptSeries {
		counter := func(outcome string) *metrics.Counter {
			return s.counter(r.attempts, labels("destination", name, "attempt", which, "outcome", outcome))
		}
		return attemptSeries{counter("delivered"), counter("retried"), counter("failed")}
	}
	s.first, s.later = attempts("first"), attempts("retry")
	s.delivered = s.counter(r.deliveries, labels("destination", name, "state", "delivered"))
	s.dead = s.counter(r.deliveries, labels("destination", name, "state", "dead"))
	s.replayed = s.counter(r.replayed, own)
	s.attemptsPerDelivery = s.histogram(r.attemptsPerDelivery, own)
	s.attemptDuration = s.histogram(r.attemptDuration, own)
	s.latency = s.histogram(r.latency, own)
	return s
}
