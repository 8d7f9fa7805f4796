package config

import (
	"strconv"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "90s": 90 * time.Second, "72H": 72 * time.Hour,
		" 7 d ": 168 * time.Hour,
		"1d12h": 36 * time.Hour, "1.5 days": 36 * time.Hour, "2w": 336 * time.Hour, "1h 30 min": 90 * time.Minute,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "d", "-1s", "1,5h", "1M", "1y", "1h30", "1..2s", "106752d", "106751d106751d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "100": 100, "512KB": 512_000, "10 GB": 10_000_000_000, "32mib": 32 << 20, "1.5G": 1_500_000_000,
	} {
		if got, err := parseSize(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "GB", "-1MB", "1,5GB", "10%", "8EiB"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	f.Add("1d 12h0.5ms")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil && (d < 0 || must(ParseDuration(d.String())) != d) {
			t.Errorf("%q gave %v, which does not read back", text, d)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := parseSize(text); err == nil && (n < 0 || must(parseSize(strconv.FormatInt(n, 10))) != n) {
			t.Errorf("%q gave %d, which does not read back", text, n)
		}
	})
}
