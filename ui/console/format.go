package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

func (c *Console) formats() template.FuncMap {
	return template.FuncMap{
		"badge": badgeOf[string], "laneBadge": badgeOf[wire.LaneState], "jobBadge": jobBadge,
		"safetyBadge": safetyBadge,
		"number":      phrase.Number[int64], "count": phrase.Count[int64], "countInt": phrase.Count[int],
		"size": phrase.Size[int], "size64": phrase.Size[int64],
		"seconds": func(s wire.Seconds) string { return span(s.Duration()) },
		"ago":     c.ago,
		"exact":   func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
		"capital": capital, "sentence": sentence, "words": words, "clip": clip,
		"link": link, "filtered": filtered, "progress": progress, "fields": setFields,
		"action": actionWords, "isJob": func(subject string) bool { return strings.HasPrefix(subject, "job_") },
		"excerpt": excerpt,
	}
}

// span keeps as many digits as a person takes in.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	for _, step := range []struct {
		below, unit time.Duration
		name        string
	}{
		{time.Second, time.Millisecond, "ms"}, {time.Minute, time.Second, "s"},
		{time.Hour, time.Minute, "min"}, {2 * day, time.Hour, "h"},
	} {
		if d.Round(step.unit) < step.below {
			return rounded(float64(d)/float64(step.unit)) + "\u00a0" + step.name
		}
	}
	return rounded(float64(d)/float64(day)) + "\u00a0days"
}

func rounded(x float64) string {
	if x >= 10 {
		return fmt.Sprintf("%.0f", x)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", x), ".0")
}

func (c *Console) ago(t time.Time) string {
	d := c.Clock.Now().Sub(t).Truncate(time.Second)
	if d.Abs() >= time.Minute {
		d = d.Truncate(time.Minute)
	}
	switch {
	case d > 0:
		return span(d) + " ago"
	case d < 0:
		return "in " + span(-d)
	}
	return "just now"
}

func capital(text string) string {
	first, n := utf8.DecodeRuneInString(text)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[n:]
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return capital(strings.TrimSuffix(text, ".")) + "."
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// clip bounds what a sender's label adds to each row of a list.
func clip(text string) string {
	const longest = 120
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return string([]rune(text)[:longest]) + "…"
}
