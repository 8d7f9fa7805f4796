package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func size[N int | int64](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// count reads like "1 delivery" or "50,000 deliveries".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		if stem, ok := strings.CutSuffix(noun, "y"); ok {
			noun = stem + "ie"
		}
		noun += "s"
	}
	return number(n) + " " + noun
}

// tally reads like "3 accepted, 1 rejected", and leaves zeros out.
func tally(counts map[string]int64) string { return tallyAs("%s %s", counts) }

// tallyAs is tally with a format for each number and its name.
func tallyAs(format string, counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] != 0 {
			parts = append(parts, fmt.Sprintf(format, number(counts[name]), name))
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
