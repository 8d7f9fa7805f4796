package wire

import (
	"strings"
	"time"
)

// Bound is the end of a span of time that a reading is for.
type Bound bool

// When clocks go back, a reading comes twice. Since takes the first and Until the second, so that a span hides neither.
const (
	Since Bound = false
	Until Bound = true
)

// ParseReading reads RFC 3339, or what a clock in now's zone showed: a date, a time of today, or both.
// A reading that ends in UTC or Z is in UTC.
func ParseReading(text string, now time.Time, bound Bound) (time.Time, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	for _, suffix := range []string{" UTC", "Z"} {
		if rest, found := strings.CutSuffix(text, suffix); found {
			text, now = rest, now.UTC()
		}
	}
	if strings.Contains(text[:min(3, len(text))], ":") {
		text = now.Format(time.DateOnly) + " " + text
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, !t.IsZero()
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if reading, err := time.Parse(layout, text); err == nil {
			if layout == time.DateOnly {
				bound = Since // a day starts at its first midnight
			}
			return whenShown(reading, now.Location(), bound), !reading.IsZero()
		}
	}
	return time.Time{}, false
}

// whenShown returns when a zone's clocks showed a reading, which is given as if in UTC.
// For one that they skipped, it returns when they did so.
func whenShown(reading time.Time, zone *time.Location, bound Bound) time.Time {
	byOffsetOf := func(day int) (t time.Time, shown bool) {
		_, offset := reading.AddDate(0, 0, day).In(zone).Zone()
		t = reading.Add(-time.Duration(offset) * time.Second).In(zone)
		_, actual := t.Zone()
		return t, actual == offset
	}
	first, shownFirst := byOffsetOf(-1)
	second, shownSecond := byOffsetOf(1)
	switch {
	case shownSecond && (bound == Until || !shownFirst):
		return second
	case shownFirst:
		return first
	}
	skip, _ := first.ZoneBounds()
	return skip
}

// Pinned returns f with its readings as RFC 3339, which means the same in every zone. Ages and mistakes stay as typed.
func (f Filter) Pinned(now time.Time) Filter {
	for bound, text := range map[Bound]*string{Since: &f.Since, Until: &f.Until} {
		if t, ok := ParseReading(*text, now, bound); ok {
			*text = t.Format(time.RFC3339Nano)
		}
	}
	return f
}

// AsRead undoes Pinned for a reader in now's zone. A time keeps an offset only if it would be misread without one.
func (f Filter) AsRead(now time.Time) Filter {
	for bound, text := range map[Bound]*string{Since: &f.Since, Until: &f.Until} {
		t, ok := ParseReading(*text, now, bound)
		if !ok {
			continue
		}
		layouts := []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02 15:04:05.999999999", time.RFC3339Nano}
		for _, layout := range layouts {
			*text = t.In(now.Location()).Format(layout)
			if again, _ := ParseReading(*text, now, bound); again.Equal(t) {
				break
			}
		}
	}
	return f
}
