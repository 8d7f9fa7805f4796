package monitor

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"holdfast/internal/wire"
	"holdfast/wal"
)

// Each period is a ring of notes, one for each step, named period/slot. A step
// takes the place of the one a period before it, so nothing is ever deleted.
const statsNotes wal.Notes = "stats"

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

func (s *step) add(more step) {
	s.Accepted += more.Accepted
	s.Delivered += more.Delivered
	s.Retried += more.Retried
	s.Dead += more.Dead
	s.First += more.First
	s.FirstDelivered += more.FirstDelivered
	if s.Latency == nil {
		s.Latency = map[int]int64{}
	}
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

// addStats adds s to the step of each period that its start falls in.
func addStats(tx *wal.Tx, s step) error {
	for _, r := range rings {
		start := s.Start.Truncate(r.step)
		name := string(r.period) + "/" + strconv.FormatInt(start.Unix()/int64(r.step/time.Second)%int64(r.steps), 10)
		var sum step
		stored, err := tx.Note(statsNotes, name)
		if err == nil {
			err = json.Unmarshal(stored, &sum)
		}
		if err != nil && !errors.Is(err, wal.ErrNotFound) {
			return err
		}
		if !sum.Start.Equal(start) {
			sum = step{Start: start.UTC()}
		}
		sum.add(s)
		if stored, err = json.Marshal(sum); err != nil {
			return err
		}
		tx.SetNote(statsNotes, name, stored)
	}
	return nil
}

// unstored returns the traffic since the last look. The caller holds mu.
func (m *Monitor) unstored() step {
	traffic := m.traffic
	traffic.Latency = map[int]int64{}
	for bin, n := range m.latency {
		if n > 0 {
			traffic.Latency[bin] = n
		}
	}
	return traffic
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
	stats := wire.Stats{Period: period, StepSeconds: wire.Seconds(r.step.Seconds()), Steps: make([]wire.StatsStep, r.steps)}
	for i := range stats.Steps {
		stats.Steps[i].Start = first.Add(time.Duration(i) * r.step)
	}
	var total step
	count := func(s step) {
		if !s.Start.Before(first) && !s.Start.After(now) {
			sum := step{Traffic: stats.Steps[s.Start.Sub(first)/r.step].Traffic}
			sum.add(s)
			stats.Steps[s.Start.Sub(first)/r.step].Traffic = sum.Traffic
			total.add(s)
		}
	}
	for note, err := range store.Notes(statsNotes, string(period)+"/", string(period)+"/~", false) {
		var s step
		if err == nil {
			err = json.Unmarshal(note.Value, &s)
		}
		if err != nil {
			return wire.Stats{}, err
		}
		count(s)
	}
	// This comes last, so that what a look stores meanwhile is not counted twice.
	m.mu.Lock()
	count(m.unstored())
	m.mu.Unlock()
	stats.Total, stats.FirstAttempts, stats.Latency = total.Traffic, total.First, percentiles(total.Latency)
	if total.First > 0 {
		stats.FirstAttemptRate = float64(total.FirstDelivered) / float64(total.First)
	}
	return stats, nil
}
