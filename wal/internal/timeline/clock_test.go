package timeline

import (
	"testing"
	"time"

	"holdfast/internal/clock"
)

func TestWhichGapsBetweenRunsCount(t *testing.T) {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		gaps []time.Duration
		want time.Duration
	}{
		"five wild steps":        {[]time.Duration{year, year, 30 * day, 8 * day, 10 * year}, 0},
		"wild steps and stops":   {[]time.Duration{year, day, year, day, year}, 0},
		"every night":            {[]time.Duration{day, day, day, day, day}, 3 * day},
		"nights and a wild step": {[]time.Duration{day, year, day, day, 2 * day}, 2 * day},
	} {
		system := clock.NewFake(time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
		store := Start(system, nil, time.Time{}, 0, nil)
		born := store.Now()
		for _, gap := range c.gaps {
			system.Advance(time.Second)
			last, eras := store.Now(), store.Unsaved()
			system.Step(gap)
			store = Start(system, eras, last, 0, nil)
		}
		if age := store.Age(born, store.Now()) - system.Uptime(); age.Round(time.Minute) != c.want {
			t.Errorf("%s: %v have counted, want %v", name, age, c.want)
		}
	}
}
