package config

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

const (
	digits       = "0123456789"
	upperLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = digits + upperLetters + "abcdefghijklmnopqrstuvwxyz"

	day = 24 * time.Hour
)

// madeOf reports whether s is one or more of the given characters.
func madeOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }

// cutRun splits s after the characters at its start that match.
func cutRun(s string, match func(rune) bool) (run, rest string) {
	rest = strings.TrimLeftFunc(s, match)
	return s[:len(s)-len(rest)], strings.TrimSpace(rest)
}

// ParseDuration reads a duration that is not negative, such as 500ms, 90s, 7 d or 1d12h.
func ParseDuration(s string) (time.Duration, error) {
	rest := strings.TrimSpace(s)
	if rest == "0" {
		return 0, nil
	}
	var total time.Duration
	for {
		var number, word string
		number, rest = cutRun(rest, func(c rune) bool { return strings.ContainsRune(digits+".", c) })
		word, rest = cutRun(rest, unicode.IsLetter)
		if word == "M" {
			return 0, fmt.Errorf("%q could mean minutes or months; write m for minutes, or count in days with d", s)
		}
		unit, times := durationUnit(word)
		part, err := time.ParseDuration(number + unit)
		if err != nil || unit == "" {
			return 0,
				fmt.Errorf("%q is not a duration; write a number and a unit, such as 500ms, 90s, 15m, 72h or 30d", s)
		}
		if part > (math.MaxInt64-total)/time.Duration(times) {
			return 0, fmt.Errorf("%q is too long a duration", s)
		}
		total += part * time.Duration(times)
		if rest == "" {
			return total, nil
		}
	}
}

// durationUnit gives word as a multiple of a unit that package time knows.
func durationUnit(word string) (unit string, times int) {
	switch word = strings.ToLower(word); word {
	case "ns", "us", "µs", "ms":
		return word, 1
	case "s", "sec", "secs", "second", "seconds":
		return "s", 1
	case "m", "min", "mins", "minute", "minutes":
		return "m", 1
	case "h", "hr", "hrs", "hour", "hours":
		return "h", 1
	case "d", "day", "days":
		return "h", 24
	case "w", "week", "weeks":
		return "h", 7 * 24
	}
	return "", 0
}

// parseSize reads a number of bytes, such as 512KB, 10 GB or 32MiB. KB is 1000 bytes and KiB is 1024.
func parseSize(s string) (int64, error) {
	if strings.Contains(s, ",") {
		return 0, fmt.Errorf("the comma in %q could mark thousands or a fraction; write it like 1500MB or 1.5GB", s)
	}
	n, err := humanize.ParseBytes(strings.TrimSpace(s))
	if err != nil || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as 512KB, 32MiB or 10GB", s)
	}
	return int64(n), nil
}
