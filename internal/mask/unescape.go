package mask

import (
	"encoding/hex"
	"encoding/json"
	"html"
	"regexp"
	"strings"
)

// escape matches at the start of a text. Its last line is an escape that the text's end has cut short.
var escape = regexp.MustCompile(`^(?i:` +
	`(?:%|\\x)[0-9a-f]{2}|` + // URLs; JavaScript, Python and nginx's logs
	`\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4}|\\u[0-9a-f]{4}|\\[\\/"'nrt]|` + // JSON
	`&#?\w{1,16};|` + // HTML and XML
	`((?:%|\\[ux]?|&#?)\w{0,6}$))`)

// unescape takes off one layer of escapes. origin has the offset in text of each byte
// of plain, and of its end. It is nil if text has nothing that could start an escape.
func unescape(text string) (plain string, origin []int) {
	if !strings.ContainsAny(text, `%\&`) {
		return text, nil
	}
	out, origin := make([]byte, 0, len(text)), make([]int, 0, len(text)+1)
	for i := 0; i < len(text); {
		written, meant := text[i:i+1], text[i:i+1]
		if strings.ContainsAny(written, `%\&`) {
			if match := escape.FindStringSubmatch(text[i:]); match != nil && match[1] != "" {
				break
			} else if match != nil {
				written, meant = match[0], meaning(match[0])
			}
		}
		for range len(meant) {
			origin = append(origin, i)
		}
		out, i = append(out, meant...), i+len(written)
	}
	return string(out), append(origin, len(text))
}

func meaning(escape string) (meant string) {
	switch {
	case escape[0] == '&':
		return html.UnescapeString(escape)
	case escape[0] == '%' || escape[1] == 'x':
		decoded, _ := hex.DecodeString(escape[len(escape)-2:]) // it has matched
		return string(decoded)
	case json.Unmarshal([]byte(`"`+escape+`"`), &meant) != nil:
		return escape[1:]
	}
	return meant
}

// fold removes the differences that servers make to a secret. It returns 0 for a byte to skip: white
// space, which wraps base64; what separates hex; a space or + in a form; and the zeros of UTF-16.
// Case goes too, and with - and _ the difference between the two alphabets of base64.
func fold(c byte) byte {
	switch {
	case c <= ' ' || c == '+' || c == '-' || c == ':' || c == '\\':
		return 0
	case c == '_':
		return '/'
	case 'A' <= c && c <= 'Z':
		return c - 'A' + 'a'
	}
	return c
}

func appendFolded(folded []byte, text string) []byte {
	for i := range len(text) {
		if c := fold(text[i]); c != 0 {
			folded = append(folded, c)
		}
	}
	return folded
}

// unfold turns spans of text's folded form into spans of text.
func unfold(text string, spans []span) []span {
	if spans == nil {
		return nil
	}
	var kept []int
	for i := range len(text) {
		if fold(text[i]) != 0 {
			kept = append(kept, i)
		}
	}
	for i, s := range spans {
		spans[i] = span{kept[s.start], kept[s.end-1] + 1}
	}
	return spans
}
