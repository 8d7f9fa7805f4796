package console

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"holdfast/internal/wire"
)

// How many bytes of text a page gives to a body. The rest is a download away.
const (
	bodySize    = 64 << 10
	excerptSize = 8 << 10
	maxIndent   = 24
)

// piece is a run of text in one colour.
type piece struct{ Class, Text string }

// bodyText is a body, or the start of one, ready to be shown.
type bodyText struct {
	Pieces []piece
	Cut    bool
}

// bodyView is a request's body in one of the forms that suit it.
type bodyView struct {
	bodyText
	Fields []field
	Fault  string // why it cannot be read as what it declares
	View   string
	Views  []string
}

func viewBody(r *wire.RequestDetail, view string) (b bodyView) {
	content, partial := r.Text()
	decoded := cmp.Or(r.Decoded, &wire.Decoded{})
	switch b.Fault = decoded.Error; {
	case decoded.Payload != nil:
		b.Views = []string{"form", "pretty", "raw", "hex"}
	case decoded.Fields != nil:
		b.Views = []string{"form", "raw", "hex"}
	case b.Fault == "" && isJSON(content, partial):
		b.Views = []string{"pretty", "raw", "hex"}
	case isText(content):
		b.Views = []string{"raw", "hex"}
	default:
		b.Views = []string{"hex", "raw"}
	}
	if b.View = view; !slices.Contains(b.Views, view) {
		b.View = b.Views[0]
	}
	switch b.View {
	case "pretty":
		if decoded.Payload != nil {
			content, partial = decoded.Payload, false
		}
		b.bodyText = prettyJSON(content, bodySize)
	case "form":
		b.Fields, b.Cut = formFields(decoded.Fields)
		partial = decoded.Truncated
	case "raw":
		b.bodyText = plain(content, bodySize)
	default:
		b.bodyText, partial = hexDump(r.Body, bodySize), false
	}
	b.Cut = b.Cut || partial
	return b
}

func headerValue(headers []wire.Header, name string) string {
	for _, h := range headers {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

func isText(body []byte) bool { return utf8.Valid(body) && bytes.IndexByte(body, 0) < 0 }

// isJSON cannot check a partial body, and takes it for JSON if it begins as an object or an array does.
func isJSON(body []byte, partial bool) bool {
	start := bytes.TrimSpace(body)
	return json.Valid(body) || partial && len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

// excerpt shows the start of a body as JSON, text or hex, whichever suits it.
func excerpt(body wire.Bytes) bodyText {
	switch {
	case json.Valid(body):
		return prettyJSON(body, excerptSize)
	case isText(body):
		return plain(body, excerptSize)
	}
	return hexDump(body, excerptSize)
}

func plain(body []byte, limit int) bodyText {
	text := strings.ToValidUTF8(string(body[:min(len(body), limit)]), "\ufffd")
	return bodyText{[]piece{{Text: text}}, len(body) > limit}
}

func hexDump(body []byte, limit int) bodyText {
	limit /= 8
	return bodyText{[]piece{{Class: "hex", Text: hex.Dump(body[:min(len(body), limit)])}}, len(body) > limit}
}

func formFields(all []wire.FormField) (fields []field, cut bool) {
	room := bodySize
	for _, f := range all {
		if room <= 0 {
			return fields, true
		}
		name, value := plain([]byte(f.Name), room), plain([]byte(f.Words()), room)
		fields, cut = append(fields, field{name.Pieces[0].Text, value.Pieces[0].Text}), name.Cut || value.Cut
		room -= len(f.Name) + len(f.Words())
	}
	return fields, cut
}

// prettyJSON changes only the white space between tokens. Unlike json.Indent it
// takes the start of a document, and its output is bounded however deep that nests.
func prettyJSON(body []byte, limit int) (text bodyText) {
	const markup = 8 // counted for each piece, so that tiny tokens cannot multiply a page
	add := func(class, token string) {
		text.Pieces = append(text.Pieces, piece{class, strings.ToValidUTF8(token, "\ufffd")})
		limit -= len(token) + markup
	}
	depth := 0
	newline := func() string { return "\n" + strings.Repeat("  ", min(max(depth, 0), maxIndent)) }
	const space = " \t\r\n"
	rest := strings.TrimLeft(string(body), space)
	for rest != "" && limit > 0 {
		token := rest[:min(tokenSize(rest), limit)]
		rest = strings.TrimLeft(rest[len(token):], space)
		switch first := token[0]; {
		case first == '{' && strings.HasPrefix(rest, "}"), first == '[' && strings.HasPrefix(rest, "]"):
			add("", token+rest[:1])
			rest = strings.TrimLeft(rest[1:], space)
		case first == '{' || first == '[':
			depth++
			add("", token+newline())
		case first == '}' || first == ']':
			depth--
			add("", newline()+token)
		case first == ',':
			add("", token+newline())
		case first == ':':
			add("", ": ")
		case first != '"':
			add("lit", token)
		case strings.HasPrefix(rest, ":"):
			add("name", token)
		default:
			add("str", token)
		}
	}
	text.Cut = rest != ""
	return text
}

func tokenSize(text string) int {
	if text[0] != '"' {
		if end := strings.IndexAny(text, "{}[],: \t\r\n"); end >= 0 {
			return max(end, 1)
		}
		return len(text)
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
