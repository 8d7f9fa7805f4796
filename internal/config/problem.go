package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Problem is one thing wrong with a configuration. It never holds a secret.
type Problem struct {
	Line    int    // 0 when no line is to blame
	Key     string // dotted, as in sources.github.secret; "" for bad syntax
	Message string
}

// Error is everything found wrong with a configuration, in the file's order.
type Error struct {
	File     string // "" when running without one
	Problems []Problem
}

// Error gives one line for each problem, as FILE:LINE: KEY: MESSAGE.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		where := e.File
		if p.Line > 0 {
			where += ":" + strconv.Itoa(p.Line)
		}
		parts := slices.DeleteFunc([]string{where, p.Key, p.Message}, func(s string) bool { return s == "" })
		lines[i] = strings.Join(parts, ": ")
	}
	return strings.Join(lines, "\n")
}

// place is where a setting or table stands. One that is absent has the line of
// the table that lacks it.
type place struct {
	key     string
	line    int
	present bool
}

func (p *place) locate(at place) { *p = at }
func (p place) where() place     { return p }

// fail keeps only a key's first problem, since later ones follow from it.
func (l *loader) fail(at place, format string, args ...any) {
	if l.failed(at) {
		return
	}
	l.blamed[at.key] = true
	l.problems = append(l.problems, Problem{at.line, at.key, fmt.Sprintf(format, args...)})
}

// failed reports whether at, or a table around it, already has a problem.
func (l *loader) failed(at place) bool {
	for i, c := range at.key {
		if c == '.' && l.blamed[at.key[:i]] {
			return true
		}
	}
	return l.blamed[at.key]
}

// forbid fails each of the settings that is present: ignoring one would hide a mistake.
func (l *loader) forbid(why string, settings ...place) {
	for _, at := range settings {
		if at.present {
			l.fail(at, "%s", why)
		}
	}
}

// oneOf returns the choice that s names, in any case.
func (l *loader) oneOf(s Setting[string], fallback string, choices ...string) string {
	if !s.present {
		return fallback
	}
	word := strings.ToLower(strings.TrimSpace(s.value))
	if slices.Contains(choices, word) {
		return word
	}
	l.fail(s.place, "%q is not known; %s", s.value, suggest(word, choices))
	return fallback
}

// positive returns a setting that, if present, must be above zero.
func positive[T ~int | ~int64](l *loader, s Setting[T], fallback T) T {
	if s.present && s.value <= 0 {
		l.fail(s.place, "must be more than 0")
	}
	return s.Or(fallback)
}

// suggest names the choice that word is a slip for, or else lists the choices.
func suggest(word string, choices []string) string {
	const mostListed = 40
	switch near := nearest(word, choices); {
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	case len(choices) == 0:
		return "none is defined"
	case len(choices) > mostListed:
		return "nothing is spelled like it"
	}
	return "choose from " + printable(strings.Join(choices, ", "))
}

// nearest returns the choice within a few keystrokes of word, or "".
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	best, limit := "", min(len(word)/3, 2)+2
	for _, choice := range choices {
		if max(len(word)-len(choice), len(choice)-len(word)) >= limit {
			continue
		}
		if d := editDistance(word, strings.ToLower(choice)); d < limit {
			best, limit = choice, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
