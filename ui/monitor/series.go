package monitor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"holdfast/ingest"
	"holdfast/internal/config"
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
	disk := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}
	r.requests = add("holdfast_requests_total", "Requests to a source, by outcome and the reason for a refusal.")
	r.strays = add("holdfast_stray_requests_total", "Requests that named no source.").counter()
	r.dropped = add("holdfast_quarantine_dropped_total",
		"Rejected requests that the quarantine had no room to keep whole.")
	r.ingest = add("holdfast_ingest_duration_seconds",
		"Time from an event's headers to its acknowledgement, fsync included.", disk...).histogram()
	r.fsync = add("holdfast_fsync_duration_seconds", "Time that each fsynced commit took.", disk...).histogram()
	r.deliveries = add("holdfast_deliveries_total", "Deliveries that became delivered or dead.")
	r.attempts = add("holdfast_attempts_total",
		"Attempts, by whether they were a delivery's first and by what followed.")
	r.replayed = add("holdfast_replayed_deliveries_total",
		"Deliveries made by a replay, counted at their first attempt.")
	r.attemptsPerDelivery = add("holdfast_attempts_per_delivery",
		"Attempts that a delivery had when one left it delivered or dead.", 1, 2, 3, 5, 10, 25)
	r.attemptDuration = add("holdfast_attempt_duration_seconds", "Time that the destination took over an attempt.",
		.005, .025, .1, .25, .5, 1, 2.5, 10, 30)
	r.latency = add("holdfast_delivery_latency_seconds", "Time from receipt to delivery, without replays.",
		.01, .05, .25, 1, 5, 30, 300, 3600, 86400)
	return r
}

// counter and histogram return a series, which starts at zero if it is new.
func (f *family) counter(pairs ...string) *metrics.Counter {
	return f.set.GetOrCreateCounter(f.name + labels(pairs...))
}

func (f *family) histogram(pairs ...string) *metrics.PrometheusHistogram {
	return f.set.GetOrCreatePrometheusHistogramExt(f.name+labels(pairs...), f.bounds)
}

// dropDeparted removes the series of the sources and destinations that c lacks. Such a name is the first label.
func (r *registry) dropDeparted(c *config.Config) {
	for _, f := range r.families {
		for _, series := range f.set.ListMetricNames() {
			label, rest, _ := strings.Cut(strings.TrimPrefix(series, f.name+"{"), `="`)
			name, _, _ := strings.Cut(rest, `"`)
			if label == "source" && c.Sources[name] == nil || label == "destination" && c.Destinations[name] == nil {
				f.set.UnregisterMetric(series)
			}
		}
	}
}

// labels takes names and values in turn. The configuration allows no name that would need escaping.
func labels(pairs ...string) string {
	if len(pairs) == 0 {
		return ""
	}
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		parts = append(parts, pair[0]+`="`+pair[1]+`"`)
	}
	return "{" + strings.Join(parts, ",") + "}"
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
	requests [len(requestKinds)]*metrics.Counter
	dropped  *metrics.Counter
}

func (r *registry) ofSource(name string) *sourceSeries {
	s := &sourceSeries{}
	for i, kind := range requestKinds {
		pairs := []string{"source", name, "outcome", string(kind.outcome)}
		if kind.reason != "" {
			pairs = append(pairs, "reason", string(kind.reason))
		}
		s.requests[i] = r.requests.counter(pairs...)
	}
	s.dropped = r.dropped.counter("source", name)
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
	first, later                                  attemptSeries
	delivered, dead, replayed                     *metrics.Counter
	attemptsPerDelivery, attemptDuration, latency *metrics.PrometheusHistogram
}

func (r *registry) ofDestination(name string) *destinationSeries {
	s := &destinationSeries{}
	attempts := func(which string) attemptSeries {
		counter := func(outcome string) *metrics.Counter {
			return r.attempts.counter("destination", name, "attempt", which, "outcome", outcome)
		}
		return attemptSeries{counter("delivered"), counter("retried"), counter("failed")}
	}
	s.first, s.later = attempts("first"), attempts("retry")
	s.delivered = r.deliveries.counter("destination", name, "state", "delivered")
	s.dead = r.deliveries.counter("destination", name, "state", "dead")
	s.replayed = r.replayed.counter("destination", name)
	s.attemptsPerDelivery = r.attemptsPerDelivery.histogram("destination", name)
	s.attemptDuration = r.attemptDuration.histogram("destination", name)
	s.latency = r.latency.histogram("destination", name)
	return s
}
