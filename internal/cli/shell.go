package cli

import (
	"regexp"
	"strings"
)

// shellWord quotes text so that a POSIX shell reads it as one word.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// shellLine joins words, and quotes those that need it.
func shellLine(words []string) string {
	plain := regexp.MustCompile(`^[\w./:-]+$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plain.MatchString(word) {
			quoted[i] = shellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}
