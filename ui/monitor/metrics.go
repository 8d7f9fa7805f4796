package monitor

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"holdfast/internal/wire"
	"holdfast/wal"
)

// WriteMetrics writes the Prometheus text format. Its gauges are read from the status that an operator sees.
func (m *Monitor) WriteMetrics(w io.Writer) {
	for _, f := range m.metrics.families {
		writeHeader(w, f.name, f.kind, f.help)
		f.set.WritePrometheus(w)
	}
	// An error is of the jobs, and no reason to withhold the rest.
	status, _ := m.gateway.Status(context.Background())
	g := gauges{w}
	m.writeSources(g, &status)
	m.writeDestinations(g, &status)

	disk := m.gateway.Disk()
	g.one("holdfast_healthy", "1 while a request could be made durable.", flag(status.Healthy))
	g.one("holdfast_start_timestamp_seconds", "When this process started.", timestamp(status.StartedAt))
	g.one("holdfast_unrouted_requests", "Accepted requests whose source had no connection.", float64(status.Unrouted))
	g.one("holdfast_held_deliveries", "Pending deliveries whose connection or destination left the configuration.", float64(status.Held))
	g.one("holdfast_disk_used_bytes", "Size of the data folder.", float64(disk.Used))
	g.one("holdfast_disk_free_bytes", "Free space on the data folder's file system.", float64(disk.Free))
	g.one("holdfast_disk_headroom_bytes", "What still fits before max_size or the reserve is reached.", float64(disk.Headroom))
	g.one("holdfast_disk_low", "1 while room is running out and no finished request is left to make way.", flag(disk.Low))
	m.writeDamage(g)
	writeTroubles(g, &status)
}

func writeTroubles(g gauges, status *wire.Status) {
	types := slices.Sorted(maps.Keys(kinds))
	set := g.family("holdfast_active_alerts", "Alerts whose trouble is still there.")
	for _, name := range types {
		n := 0.0
		for _, a := range status.Alerts {
			n += flag(a.Type == name)
		}
		if kinds[name].resolved != "" {
			set(labels("type", name), n)
		}
	}
	set = g.family("holdfast_troubles", "The troubles of holdfast status. A type that has none is 0, with no subject.")
	for _, name := range types {
		counts := map[string]float64{}
		for _, t := range status.Troubles {
			if t.Type == name {
				counts[labels("severity", string(t.Severity), "subject", t.Subject, "type", name)]++
			}
		}
		if len(counts) == 0 {
			set(labels("type", name), 0)
		}
		for _, series := range slices.Sorted(maps.Keys(counts)) {
			set(series, counts[series])
		}
	}
}

func (m *Monitor) writeSources(g gauges, status *wire.Status) {
	sources := slices.DeleteFunc(status.Sources, func(s wire.SourceStatus) bool { return s.Removed })
	set := g.family("holdfast_stored_requests", "Requests in the store, by state.")
	for _, s := range sources {
		for _, state := range [...]string{wire.Accepted, wire.Duplicate, wire.Conflicting, wire.Handshake, wire.Rejected} {
			set(labels("source", s.Name, "state", state), float64(s.Requests[state]))
		}
	}

	refused := m.gateway.Disk().Refused
	set = g.family("holdfast_source_refused", "1 while the source is answered 503 to keep room for the others.")
	for _, s := range sources {
		set(labels("source", s.Name), flag(refused[s.Name].Bytes > 0))
	}
	backlogs := m.gateway.Store.Backlogs()
	set = g.family("holdfast_source_backlog_bytes", "Room that the source's unfinished requests take, at least.")
	for _, s := range sources {
		set(labels("source", s.Name), float64(backlogs[s.Name].Bytes))
	}

	type times struct {
		name        string
		last, since time.Time
		every       time.Duration
	}
	var watched []times
	m.mu.Lock()
	for _, described := range sources {
		if s := m.sources[described.Name]; s != nil {
			watched = append(watched, times{described.Name, s.LastRequest, s.silentSince(), m.config.Sources[described.Name].ExpectEvery})
		}
	}
	m.mu.Unlock()
	each := func(name, help string, value func(times) float64) {
		set := g.family(name, help)
		for _, s := range watched {
			set(labels("source", s.name), value(s))
		}
	}
	each("holdfast_source_last_request_timestamp_seconds", "When the source last received a verified event, or 0.",
		func(s times) float64 { return timestamp(s.last) })
	each("holdfast_source_silence_seconds", "Time since the source's last verified event, or since it was first configured.",
		func(s times) float64 { return max(status.Time.Sub(s.since), 0).Seconds() })
	each("holdfast_source_expect_every_seconds", "The source's expect_every, or 0.",
		func(s times) float64 { return s.every.Seconds() })
}

func (m *Monitor) writeDestinations(g gauges, status *wire.Status) {
	type lane = wire.DestinationStatus
	lanes := slices.DeleteFunc(status.Destinations, func(d lane) bool { return d.State == wire.LaneRemoved })
	set := g.family("holdfast_stored_deliveries", "Deliveries in the store, by state.")
	for _, d := range lanes {
		for _, state := range [...]string{wire.Pending, wire.Delivered, wire.Dead, wire.Filtered, wire.Discarded} {
			set(labels("destination", d.Name, "state", state), float64(d.Deliveries[state]))
		}
	}
	each := func(name, help string, value func(lane) float64) {
		set := g.family(name, help)
		for _, d := range lanes {
			set(labels("destination", d.Name), value(d))
		}
	}
	stored := func(class wal.Class) func(lane) float64 {
		return func(d lane) float64 { return float64(m.gateway.Store.Count(wal.Bucket{Class: class, Name: d.Name})) }
	}
	each("holdfast_queue_depth", "Pending deliveries that wait for their first turn.", stored(wal.DeliveriesQueued))
	each("holdfast_retry_depth", "Pending deliveries that wait for a retry, or behind one of their order key.", stored(wal.DeliveriesWaiting))
	each("holdfast_oldest_pending_age_seconds", "Time since the oldest pending delivery's request arrived, or 0.",
		func(d lane) float64 { return float64(d.OldestPending) })
	each("holdfast_attempts_in_flight", "Attempts being made now.", func(d lane) float64 { return float64(d.InFlight) })
	each("holdfast_breaker_open", "1 while the destination's breaker is open.", func(d lane) float64 { return flag(!d.DownSince.IsZero()) })
	each("holdfast_destination_paused", "1 while the destination is paused.", func(d lane) float64 { return flag(!d.PausedAt.IsZero()) })
}

type gauges struct{ w io.Writer }

func (g gauges) family(name, help string) (set func(labels string, value float64)) {
	writeHeader(g.w, name, "gauge", help)
	return func(labels string, value float64) { metrics.WriteGaugeFloat64(g.w, name+labels, value) }
}

func (g gauges) one(name, help string, value float64) { g.family(name, help)("", value) }

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1e3
}
