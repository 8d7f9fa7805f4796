package phrase

import (
	"regexp"
	"sync"
	"time"
)

const momentLayout = "2 Jan 15:04 MST"

var moments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b\d\d? [A-Z][a-z]{2} \d\d:\d\d UTC\b`)
})

// Moment writes a time for a sentence whose reader is not known yet. It is in UTC.
func Moment(t time.Time) string { return t.UTC().Format(momentLayout) }

// InZone rewrites each Moment of a text in now's zone. A Moment has no year, so it gets the one nearest to now.
func InZone(text string, now time.Time) string {
	return moments().ReplaceAllStringFunc(text, func(moment string) string {
		t, err := time.Parse(momentLayout, moment)
		if err != nil {
			return moment
		}
		years := now.AddDate(0, 7-int(t.Month()), 0).Year() - t.Year()
		if dated := t.AddDate(years, 0, 0); dated.Day() == t.Day() { // 29 February is not in every year
			return dated.In(now.Location()).Format(momentLayout)
		}
		return moment
	})
}
