package console

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// curlCommand sends a stored request again.
type curlCommand struct {
	Text      string
	NeedsFile bool // the body is read from its download
}

// pastes reports whether text survives a page and a clipboard, and cannot act on a terminal.
func pastes(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsPrint(r) && r != '\n'
	})
}

// typedWord is one shell word for a line of any bytes. The shell's printf makes those that cannot be pasted.
func typedWord(line string) string {
	if pastes(line) {
		return phrase.ShellWord(line)
	}
	var format strings.Builder
	for i, b := range []byte(line) {
		if b < ' ' || b > '~' || strings.IndexByte(`%\'"`, b) >= 0 || i == 0 && b == '-' {
			fmt.Fprintf(&format, `\%03o`, b)
		} else {
			format.WriteByte(b)
		}
	}
	return `"$(printf '` + format.String() + `')"`
}

func curl(r *wire.RequestDetail, url string) (command curlCommand) {
	if r.Query != "" {
		url += "?" + r.Query
	}
	lines := []string{"curl --globoff"}
	if httpguts.ValidHeaderFieldName(r.Method) { // both are tokens
		lines[0] += " -X " + phrase.ShellWord(r.Method)
	}
	lines[0] += " " + typedWord(url)
	for _, h := range r.Headers {
		switch {
		case !httpguts.ValidHeaderFieldName(h.Name): // a name such as @file would make curl read that file
		case slices.Contains([]string{"host", "content-length", "transfer-encoding", "connection", "expect"},
			strings.ToLower(h.Name)):
		case h.Value == "":
			lines = append(lines, "-H "+phrase.ShellWord(h.Name+";"))
		default:
			lines = append(lines, "-H "+typedWord(h.Name+": "+h.Value))
		}
	}
	if headerValue(r.Headers, "Content-Type") == "" {
		lines = append(lines, "-H 'Content-Type:'") // or curl would add one
	}
	switch command.NeedsFile = r.BodySize > excerptSize || !pastes(string(r.Body)); {
	case command.NeedsFile:
		lines = append(lines, "--data-binary @"+bodyFile(r.ID))
	case r.BodySize > 0:
		lines = append(lines, "--data-raw "+phrase.ShellWord(string(r.Body)))
	}
	command.Text = strings.Join(lines, " \\\n  ")
	return command
}
