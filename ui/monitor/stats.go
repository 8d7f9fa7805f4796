package monitor

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"holdfast/internal/wire"
	"holdfast/wal"
)

// Each period is a ring of records, one for each step, named period/slot. A step
// takes the place of the one a period before it, so nothing is ever deleted.
const statsRecords wal.Records[step] = "stats"

type ring struct {
	period wire.Period
	step   time.Duration
	steps  int
}

var rings = [...]ring{{wire.Hour, time.Minute, 60}, {wire.Day, 15 * time.Minute, 96}, {wire.Week, time.Hour, 168}}

// step is the stored form of what happened from Start.
type step struct {
	Start time.Time `json:"start"`
	wire.Traffic
	First          int64         `json:"first"`
	FirstDelivered int64         `json:"first_delivered"`
	Latency        map[int]int64 `json:"latency"` // by latencyBin
}

func addTo(t *wire.Traffic, more wire.Traffic) {
	t.Accepted += more.Accepted
	t.Delivered += more.Delivered
	t.Retried += more.Retried
	t.Dead += more.Dead
}

func newStep(start time.Time) step { return step{Start: start, Latency: map[int]int64{}} }

func (s *step) add(more step) {
	addTo(&s.Traffic, more.Traffic)
	s.First += more.First
	s.FirstDelivered += more.FirstDelivered
	for bin, n := range more.Latency {
		s.Latency[bin] += n
	}
}

// Latencies are binned by the exponent and two bits of the mantissa of their
// microseconds as a float32: four bins to a doubling.
const (
	binShift    = 21
	firstBin    = 127 << 2
	latencyBins = 44 << 2 // up to 200 days
)

func latencyBin(d time.Duration) int {
	return min(int(math.Float32bits(float32(max(d.Microseconds(), 1)))>>binShift)-firstBin, latencyBins-1)
}

func binStart(bin int) float64 {
	return float64(math.Float32frombits(uint32(bin+firstBin)<<binShift)) / 1e6
}

func percentiles(bins map[int]int64) (l wire.Latency) {
	for _, n := range bins {
		l.Count += n
	}
	at := func(share float64) wire.Seconds {
		rank := int64(math.Ceil(share * float64(l.Count)))
		for _, bin := range slices.Sorted(maps.Keys(bins)) {
			if rank -= bins[bin]; rank <= 0 {
				return wire.Seconds((binStart(bin) + binStart(bin+1)) / 2)
			}
		}
		return 0
	}
	l.P50, l.P95, l.P99 = at(0.5), at(0.95), at(0.99)
	return l
}

// addTraffic returns the writes that add s to the step of each period that its start falls in.
func (m *Monitor) addTraffic(s step) (writes []wal.Write, err error) {
	if s.Traffic == (wire.Traffic{}) {
		return nil, nil
	}
	for _, r := range rings {
		start := s.Start.Truncate(r.step)
		name := fmt.Sprintf("%s/%d", r.period, start.Unix()/int64(r.step/time.Second)%int64(r.steps))
		sum, err := statsRecords.Get(m.gateway.Store, name)
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return writes, err
		}
		if !sum.Start.Equal(start) || sum.Latency == nil {
			sum = newStep(start.UTC())
		}
		sum.add(s)
		writes = append(writes, statsRecords.Put(name, sum))
	}
	return writes, nil
}

// Stats returns the statistics of the period that ends now.
func (m *Monitor) Stats(period wire.Period) (wire.Stats, error) {
	store, now := m.gateway.Store, m.clock.Now()
	which := slices.IndexFunc(rings[:], func(r ring) bool { return r.period == period })
	if which < 0 {
		return wire.Stats{}, wire.Errorf(wire.CodeInvalid, "period: %q is not hour, day or week", period)
	}
	r := rings[which]
	first := now.UTC().Truncate(r.step).Add(-time.Duration(r.steps-1) * r.step)
	stats := wire.Stats{Period: period, StepSeconds: wire.Seconds(r.step.Seconds())}
	for i := range r.steps {
		stats.Steps = append(stats.Steps, wire.StatsStep{Start: first.Add(time.Duration(i) * r.step)})
	}
	total := newStep(first)
	count := func(s step) {
		if !s.Start.Before(first) && !s.Start.After(now) {
			addTo(&stats.Steps[s.Start.Sub(first)/r.step].Traffic, s.Traffic)
			total.add(s)
		}
	}
	for record, err := range statsRecords.Scan(store, string(period)+"/", string(period)+"/~", false) {
		if err != nil {
			return wire.Stats{}, err
		}
		count(record.Value)
	}
	// This comes last, so that what a look stores meanwhile is not counted twice.
	m.mu.Lock()
	count(m.traffic)
	m.mu.Unlock()
	stats.Total, stats.FirstAttempts, stats.Latency = total.Traffic, total.First, percentiles(total.Latency)
	if total.First > 0 {
		stats.FirstAttemptRate = float64(total.FirstDelivered) / float64(total.First)
	}
	return stats, nil
}
