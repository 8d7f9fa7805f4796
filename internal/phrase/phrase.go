// Package phrase words amounts, times and commands alike wherever a person reads them.
package phrase

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// Number reads like "50,000".
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Size reads like "1.5 MiB". A shortfall is no bytes.
func Size[N int | int64](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Count reads like "1 delivery" or "1,200 requests". The plural is given where neither -s nor -ies makes it.
func Count[N int | int64](n N, noun string, plural ...string) string {
	switch {
	case n == 1:
	case len(plural) > 0:
		noun = plural[0]
	case strings.HasSuffix(noun, "y"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return Number(n) + " " + noun
}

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

// ShellWord quotes text as one word. Backslashes go outside the quotes too, since fish reads them inside.
func ShellWord(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

// ShellLine joins words, and quotes those that need it.
func ShellLine(words []string) string {
	plain := regexp.MustCompile(`^[\w./:-]+$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plain.MatchString(word) {
			quoted[i] = ShellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}
