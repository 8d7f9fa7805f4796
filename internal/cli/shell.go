package cli

import "strings"

// shellWord quotes text so that a POSIX shell reads it as one word.
func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
