package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// longestGaps is how many gaps, the longest, are left out of an age. A wrong clock
	// makes one gap; a machine that is switched off every night makes many.
	longestGaps = 2
	// longestStop is the longest gap that may count. No number of longer steps makes anything age.
	longestStop = 7 * 24 * time.Hour
	// maxJump is enough for any retry to fall due, and keeps a wild wall clock from using up the IDs.
	maxJump  = 30 * 24 * time.Hour
	keptEras = 1024
)

// An Era is a time in which the wall clock and the store's clock ran side by
// side. A step of the wall clock, or a long stop, begins the next.
type Era struct {
	From   time.Time     // on the store's clock
	Offset time.Duration // of the wall clock from the store's
	// Least and Most bound how far the wall clock's readings for its arrivals lie from their times on the store's.
	Least, Most time.Duration
	// Gap is the time before it that only the wall clock tells of: a stop, or a step that looked like one.
	Gap time.Duration
	// Doubted says that the gap is a step that was seen, of a clock that was not known to be wrong.
	Doubted bool
	// Skipped is how far the store's clock has jumped over this gap and all earlier ones.
	Skipped time.Duration

	// Of the gaps since the era, likely is what the wall clock still bears out, and
	// certain is what is left of that without the doubted and the long ones. Neither is stored.
	likely, certain time.Duration
}

// level is the wall clock's offset from the time that the store has run.
func (e *Era) level() time.Duration { return e.Offset + e.Skipped }

// timeline relates the store's clock to the wall clock, past and present. It is replaced, never changed.
type timeline struct {
	origin time.Time // the store's clock at uptime zero
	// eras are oldest first. The first holds all earlier time, such as that of a store of format 1.
	eras []Era
}

func (t *timeline) current() *Era { return &t.eras[len(t.eras)-1] }

// find returns the era that holds a time on the store's clock, though it be rounded down as an ID's is.
func (t *timeline) find(at time.Time) int {
	return sort.Search(len(t.eras)-1, func(i int) bool { return t.eras[i+1].From.Sub(at) >= time.Millisecond })
}

// end returns where an era ended, or open for the current one.
func (t *timeline) end(i int, open time.Time) time.Time {
	if i == len(t.eras)-1 {
		return open
	}
	next := &t.eras[i+1]
	return next.From.Add(-min(next.Gap, maxJump))
}

// running takes the jumps out of a time on the store's clock.
func (t *timeline) running(at time.Time) time.Time {
	i := t.find(at)
	return earlier(at, t.end(i, at)).Add(-t.eras[i].Skipped)
}

// begin returns t with a new era, in which the wall clock reads wall. now is the store's clock before any jump.
func (t *timeline) begin(now, wall time.Time, gap time.Duration, doubted bool) *timeline {
	jump := min(gap, maxJump)
	e := Era{From: now.Add(jump), Gap: gap, Doubted: doubted, Skipped: t.current().Skipped + jump}
	e.Offset = wall.Sub(e.From).Truncate(time.Microsecond)
	e.Least, e.Most = e.Offset-leastStep, e.Offset+leastStep
	next := &timeline{t.origin.Add(jump), append(slices.Clone(t.eras), e)}
	if len(next.eras) > keptEras {
		first, second := &next.eras[0], &next.eras[1]
		second.From = first.From
		second.Least, second.Most = min(first.Least, second.Least), max(first.Most, second.Most)
		next.eras = next.eras[1:]
	}
	next.weighGaps()
	return next
}

// weighGaps works out each era's likely and certain.
func (t *timeline) weighGaps() {
	for i := len(t.eras) - 2; i >= 0; i-- {
		e, next := &t.eras[i], &t.eras[i+1]
		e.likely, e.certain = next.likely, next.certain
		if e.level() > t.current().level()+leastStep { // its wall clock was ahead, and says nothing
			continue
		}
		gaps, doubted := t.gapsSince(i)
		e.likely = sum(gaps) + doubted
		gaps = slices.DeleteFunc(gaps, func(gap time.Duration) bool { return gap > longestStop })
		slices.SortFunc(gaps, func(a, b time.Duration) int { return cmp.Compare(b, a) })
		e.certain = max(e.certain, sum(gaps[min(longestGaps, len(gaps)):]))
	}
}

// gapsSince returns the gaps after an era, as far as they took the wall clock where it
// had not been, and it has not come back since. An era in which it lay behind is passed over.
func (t *timeline) gapsSince(first int) (gaps []time.Duration, doubted time.Duration) {
	start, present := t.eras[first].level(), t.current().level()
	since := t.eras[first+1:]
	lasting := make([]time.Duration, len(since)) // the lowest level from each on
	for i, lowest := len(since)-1, present; i >= 0; i-- {
		if level := since[i].level(); level >= start-leastStep {
			lowest = min(lowest, level)
		}
		lasting[i] = lowest
	}
	highest := start
	for i := range since {
		if level := since[i].level(); level >= start-leastStep {
			if gap := min(since[i].Gap, lasting[i]-highest); gap > 0 && since[i].Doubted {
				doubted += gap
			} else if gap > 0 {
				gaps = append(gaps, gap)
			}
			if highest = max(highest, lasting[i]); level <= present {
				highest = max(highest, level)
			}
		}
	}
	return gaps, doubted
}

// locate returns when the wall clock gave a reading, on the store's clock, and in which era. If
// it did twice, that is the later time. If it never did, that is the nearest time, in era -1.
func (t *timeline) locate(reading, now time.Time) (at time.Time, era int) {
	var nearest time.Duration
	for i := len(t.eras) - 1; i >= 0; i-- {
		e := &t.eras[i]
		exact, end := reading.Add(-e.Offset), t.end(i, now)
		within := earlier(Later(exact, e.From), end)
		distance := within.Sub(exact).Abs()
		if i == 0 { // its offset is known only within bounds
			within = earlier(reading.Add(-e.Least), end)
		}
		if distance <= 2*leastStep {
			return within, i
		}
		if at.IsZero() || distance < nearest {
			at, nearest = within, distance
		}
	}
	return at, -1
}

func sum(durations []time.Duration) (total time.Duration) {
	for _, d := range durations {
		total += d
	}
	return total
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later is max for times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
