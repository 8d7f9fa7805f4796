package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/phrase"
)

// tally reads like "3 accepted, 1 rejected", and leaves zeros out.
func tally(counts map[string]int64) string { return tallyAs("%s %s", counts) }

// tallyAs is tally with a format for each number and its name.
func tallyAs(format string, counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] != 0 {
			parts = append(parts, fmt.Sprintf(format, phrase.Number(counts[name]), name))
		}
	}
	return strings.Join(parts, ", ")
}

// span gives a length of time in its one largest unit.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d, 0)/time.Millisecond)
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

func ago(t, now time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return span(max(now.Sub(t), time.Second)) + " ago"
}

func due(in time.Duration) string {
	if in < time.Millisecond {
		return "due now"
	}
	return "in " + span(in)
}

// moment is exact, and can be given to --since and --until.
func moment(t time.Time) string { return t.Local().Format(time.RFC3339) }

// joined leaves out the parts that are empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// prefixed is "" for an empty text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
