package phrase

import (
	"regexp"
	"strings"
)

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
