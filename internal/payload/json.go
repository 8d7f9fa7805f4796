package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is how deep JSON may be nested. It is the limit of encoding/json.
const MaxDepth = 10000

func startsLikeJSON(text string) bool {
	first := at(text, skipSpace(text, 0))
	return first == '{' || first == '['
}

// jsonError says why text is not valid JSON. It finds out only when asked, which most readers never do.
type jsonError struct{ what, text string }

func explainJSON(what, text string) error { return &jsonError{what, text} }

func (e *jsonError) Error() string {
	if e.text == "" {
		return e.what + " is empty"
	}
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(e.text), new(json.RawMessage)))
	switch {
	case !ok:
		return e.what + " is not valid JSON"
	case strings.Contains(syntax.Error(), "max depth"):
		return fmt.Sprintf("%s is nested over %d levels deep", e.what, MaxDepth)
	}
	return fmt.Sprintf("%s is not valid JSON (at byte %d)", e.what, syntax.Offset)
}

// DecodeJSON builds a value in which each number is a json.Number, and so keeps every digit.
func DecodeJSON(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// picker checks JSON, and in the same pass notes the values at its paths. Of a repeated key,
// the last counts. It is on the path of every event: BenchmarkPick compares it with the libraries.
type picker struct {
	paths  []Path
	values []string
	spans  []Span // nil if not wanted
}

func (p *picker) valid(text string) bool {
	clear(p.values)
	clear(p.spans)
	return skipSpace(text, p.walk(text, skipSpace(text, 0), 1<<len(p.paths)-1, 0)) == len(text)
}

// walk passes the value at i as skipValue does. live has a bit for each
// path that goes on from here, after the depth keys that led here.
func (p *picker) walk(text string, i int, live uint64, depth int) int {
	opening := at(text, i)
	if live == 0 || opening != '{' && opening != '[' {
		return skipValue(text, i, MaxDepth-depth)
	}
	closing := closingOf(opening)
	if i = skipSpace(text, i+1); at(text, i) == closing {
		return i + 1
	}
	for index := 0; ; index++ {
		var key string
		if opening == '[' {
			key = strconv.Itoa(index)
		} else {
			end := skipString(text, i)
			if end == broken {
				return broken
			}
			key, i = scalar(text[i:end]), skipColon(text, end)
		}
		if i = skipSpace(text, p.member(text, i, key, live, depth)); at(text, i) == closing {
			return i + 1
		}
		if at(text, i) != ',' {
			return broken
		}
		i = skipSpace(text, i+1)
	}
}

// member passes the value at i, which stands under key.
func (p *picker) member(text string, i int, key string, live uint64, depth int) int {
	var ending, deeper uint64
	for ; live != 0; live &= live - 1 {
		n := bits.TrailingZeros64(live)
		if path := p.paths[n]; path[depth] == key {
			if p.values[n] = ""; len(path) == depth+1 {
				ending |= 1 << n
			} else {
				deeper |= 1 << n
			}
		}
	}
	end := p.walk(text, i, deeper, depth+1)
	for ; ending != 0 && end != broken; ending &= ending - 1 {
		n := bits.TrailingZeros64(ending)
		if p.values[n] = scalar(text[i:end]); p.spans != nil {
			p.spans[n] = Span{i, end}
		}
	}
	return end
}

// scalar returns a valid value's string, or its number as written, and "" for anything else.
func scalar(raw string) string {
	switch first := raw[0]; {
	case first == '-' || isDigit(first):
		return raw
	case first != '"':
		return ""
	}
	return unescape(raw[1 : len(raw)-1])
}

// unescape undoes JSON's escapes. As in encoding/json, half a surrogate pair becomes U+FFFD.
func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for {
		before, char, rest, found := cutEscape(text)
		if plain.WriteString(before); !found {
			return plain.String()
		}
		plain.WriteRune(char)
		text = rest
	}
}

// shortEscaped are the characters that have an escape of two bytes.
const shortEscaped = "\"\\/\b\f\n\r\t"

// cutEscape cuts text around its first escape. A backslash that starts none stands for itself.
func cutEscape(text string) (before string, char rune, after string, found bool) {
	i := strings.IndexByte(text, '\\')
	if i < 0 {
		return text, 0, "", false
	}
	end := skipEscape(text, i)
	switch {
	case end == broken:
		return text[:i], '\\', text[i+1:], true
	case text[i+1] != 'u':
		return text[:i], rune(shortEscaped[strings.IndexByte(`"\/bfnrt`, text[i+1])]), text[end:], true
	}
	char = hexRune(text[i+2 : end])
	if strings.HasPrefix(text[end:], `\u`) && skipEscape(text, end) != broken {
		if pair := utf16.DecodeRune(char, hexRune(text[end+2:end+6])); pair != utf8.RuneError {
			char, end = pair, end+6
		}
	}
	return text[:i], char, text[end:], true
}

func hexRune(digits string) rune {
	code, _ := strconv.ParseUint(digits, 16, 16) // skipEscape has checked them
	return rune(code)
}
