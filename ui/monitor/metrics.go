package monitor

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"holdfast/internal/wire"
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
	g.one("holdfast_held_deliveries", "Pending deliveries whose connection or destination left the configuration.",
		float64(status.Held))
	g.one("holdfast_disk_used_bytes", "Size of the data folder.", float64(disk.Used))
	g.one("holdfast_disk_free_bytes", "Free space on the data folder's file system.", float64(disk.Free))
	g.one("holdfast_disk_headroom_bytes", "What still fits before max_size or the reserve is reached.",
		float64(disk.Headroom))
	g.one("holdfast_disk_low", "1 while room is running out and no finished request is left to make way.",
		flag(disk.Low))
	m.writeDamage(g)
	writeTroubles(g, &status)
}

func (m *Monitor) writeDamage(g gauges) {
	store := m.gateway.Store
	losses, events := store.Losses(), int64(0)
	for i := range losses {
		events += losses[i].Events
	}
	g.one("holdfast_storage_healing", "1 while damage to the store is being healed.", flag(store.Healing().Busy))
	g.one("holdfast_storage_healings", "How often the store has been healed or repaired, of the latest 100 times.",
		float64(len(losses)))
	g.one("holdfast_storage_lost_events", "Events that the damage of those times destroyed.", float64(events))
	g.one("holdfast_storage_scrubbed_bytes", "How much of the store has been checked for rot since the start.",
		float64(store.Scrubbed()))
}

func writeTroubles(g gauges, status *wire.Status) {
	types := slices.Sorted(maps.Keys(kinds))
	active := map[string]float64{}
	for _, a := range status.Alerts {
		active[a.Type]++
	}
	set := g.family("holdfast_active_alerts", "Alerts whose trouble is still there.")
	for _, name := range types {
		if kinds[name].resolved != "" {
			set(labels("type", name), active[name])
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
	states := [...]string{wire.Accepted, wire.Duplicate, wire.Conflicting, wire.Handshake, wire.Rejected}
	for _, s := range sources {
		for _, state := range states {
			set(labels("source", s.Name, "state", state), float64(s.Requests[state]))
		}
	}

	each := func(name, help string, value func(name string) float64) {
		set := g.family(name, help)
		for _, s := range sources {
			set(labels("source", s.Name), value(s.Name))
		}
	}
	refused, backlogs, known := m.gateway.Disk().Refused, m.gateway.Store.Backlogs(), m.recall()
	each("holdfast_source_refused", "1 while the source is answered 503 to keep room for the others.",
		func(name string) float64 { return flag(refused[name].Bytes > 0) })
	each("holdfast_source_backlog_bytes", "Room that the source's unfinished requests take, at least.",
		func(name string) float64 { return float64(backlogs[name].Bytes) })

	// The rest are not kept for the source of alerts.
	sources = slices.DeleteFunc(sources, func(s wire.SourceStatus) bool { return known.sources[s.Name].series == nil })
	each("holdfast_source_last_request_timestamp_seconds", "When the source last received a verified event, or 0.",
		func(name string) float64 { return timestamp(known.sources[name].LastRequest) })
	each("holdfast_source_silence_seconds",
		"Time since the source's last verified event, or since it was first configured.",
		func(name string) float64 { return max(status.Time.Sub(known.sources[name].silentSince()), 0).Seconds() })
	each("holdfast_source_expect_every_seconds", "The source's expect_every, or 0.",
		func(name string) float64 { return known.config.Sources[name].ExpectEvery.Seconds() })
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
	totals := m.gateway.Store.Totals().Destinations
	each("holdfast_queue_depth", "Pending deliveries that wait for their first turn.",
		func(d lane) float64 { return float64(totals[d.Name].Queued) })
	each("holdfast_retry_depth", "Pending deliveries that wait for a retry, or behind one of their order key.",
		func(d lane) float64 { return float64(totals[d.Name].Waiting) })
	each("holdfast_oldest_pending_age_seconds", "Time since the oldest pending delivery's request arrived, or 0.",
		func(d lane) float64 { return float64(d.OldestPending) })
	each("holdfast_attempts_in_flight", "Attempts being made now.", func(d lane) float64 { return float64(d.InFlight) })
	each("holdfast_breaker_open", "1 while the destination's breaker is open.",
		func(d lane) float64 { return flag(!d.DownSince.IsZero()) })
	each("holdfast_destination_paused", "1 while the destination is paused.",
		func(d lane) float64 { return flag(!d.PausedAt.IsZero()) })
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
