package mask

import (
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/config"
)

const maxPath = 128

var (
	plainPath = regexp.MustCompile(`^[\w/.~-]*`)
	longWord  = regexp.MustCompile(`[a-z0-9]{12,}`)
	uuid      = regexp.MustCompile(`([0-9a-f]{4}-){3}`)
)

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// looksLikeKey takes a segment in lower case.
func looksLikeKey(segment string) bool {
	return uuid.MatchString(segment) ||
		slices.ContainsFunc(longWord.FindAllString(segment, -1),
			func(word string) bool { return len(word) >= 20 || hasDigit(word) })
}

// UnknownPath returns what may be logged of a path that no source has. It may be a
// secret that is mistyped, misplaced or out of use, so a segment is masked if it
// looks like a key, or resembles a secret of c's or a path that serves as one.
func UnknownPath(c *config.Config, path string) string {
	// A character such as & or % may start a query that went astray.
	plain := plainPath.FindString(path[:min(len(path), 2*maxPath)])
	segments, secrets := strings.Split(Of(c).Text(plain), "/"), sourceSecrets(c)
	for i, segment := range segments {
		segment = strings.ToLower(segment)
		if looksLikeKey(segment) || slices.ContainsFunc(secrets, func(s likeness) bool { return s.matches(segment) }) {
			segments[i] = Masked
		}
	}
	shown := strings.Join(segments, "/")
	if len(shown) > maxPath || plain != path {
		return shown[:min(len(shown), maxPath)] + "…"
	}
	return shown
}

// likeness matches a text that has a run of so many characters in common with a secret.
type likeness struct {
	secret string // in lower case
	run    int
}

func (l likeness) matches(text string) bool {
	for i := 0; i+l.run <= len(l.secret); i++ {
		if strings.Contains(text, l.secret[i:i+l.run]) {
			return true
		}
	}
	return false
}

func sourceSecrets(c *config.Config) (all []likeness) {
	add := func(secret string, longestRun int) {
		// One slip leaves at least half of the rest in one piece.
		all = append(all, likeness{strings.ToLower(secret), min(max(len(secret)/2, 3), longestRun)})
	}
	for name, source := range c.Sources {
		for _, secret := range source.Secrets {
			add(secret, 8)
		}
		segments := strings.Split(strings.Trim(source.Path, "/"), "/")
		for i, segment := range segments {
			// Without a signature, the path may be all that keeps strangers out.
			guards := !source.Verifier.Signed() && (i == len(segments)-1 || len(segment) > len("webhooks"))
			if segment != name && (guards || len(segment) >= 8 && hasDigit(segment)) {
				add(segment, 5)
			}
		}
	}
	return all
}
