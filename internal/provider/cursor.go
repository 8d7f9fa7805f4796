package provider

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// What is here finds the signatures that some schemes put in the body, in its bytes as they came.
// Everything else reads a body through package payload.

// looksLikeJSON checks only the ends of body. That is enough to keep gjson,
// which skips to the first brace it sees, out of other formats and cut-off JSON.
func looksLikeJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	if len(body) < 2 {
		return false
	}
	first, last := body[0], body[len(body)-1]
	return first == '{' && last == '}' || first == '[' && last == ']'
}

// jsonValue scans for path. It recurses only as deep as the path, however deep the body is.
func jsonValue(body []byte, path string) gjson.Result {
	if !looksLikeJSON(body) {
		return gjson.Result{}
	}
	return gjson.Get(asString(body), path)
}

// scalarText returns a string, or a number with every digit, and "" for anything else.
func scalarText(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// cursor walks JSON once, into the values that its user wants and over the
// rest. gjson alone would start again for each path and each level. A loop reads
//
//	for more := c.enter('{'); more; more = c.next('}') { switch c.key() { … } }
//
// and must consume each value, by entering it or with skip or value.
type cursor struct {
	rest   string
	broken bool // the text was not JSON
}

// peek returns the next byte that is not a space, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.rest != ""; c.rest = c.rest[1:] {
		if c.rest[0] > ' ' {
			return c.rest[0]
		}
	}
	return 0
}

func (c *cursor) take(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(b byte) {
	if !c.take(b) {
		*c = cursor{broken: true}
	}
}

// enter reports whether an object or array opens and has content. Any other value is skipped.
func (c *cursor) enter(opening byte) bool {
	if !c.take(opening) {
		c.skip()
		return false
	}
	if opening == '[' {
		return !c.take(']')
	}
	return !c.take('}')
}

// next reports whether another member or element follows.
func (c *cursor) next(closing byte) bool {
	if c.take(',') {
		return true
	}
	c.expect(closing)
	return false
}

func (c *cursor) key() string {
	raw := c.skip()
	c.expect(':')
	if len(raw) >= 2 && raw[0] == '"' && strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return gjson.Parse(raw).Str
}

func (c *cursor) value() gjson.Result { return gjson.Parse(c.skip()) }

// skip passes one value, however deep, and returns its text.
func (c *cursor) skip() string {
	var size int
	switch c.peek() {
	case '"':
		size = quotedSize(c.rest)
	case '{', '[':
		size = len(gjson.Get(c.rest, "..0").Raw) // the first of a series of values
	default:
		for size < len(c.rest) && c.rest[size] > ' ' && c.rest[size] != ',' && c.rest[size] != '}' && c.rest[size] != ']' {
			size++
		}
	}
	raw := c.rest[:size]
	if c.rest = c.rest[size:]; size == 0 {
		*c = cursor{broken: true}
	}
	return raw
}

// quotedSize returns the size of the string that starts text, or 0 if it never ends.
func quotedSize(text string) int {
	for end := 1; ; {
		quote := strings.IndexByte(text[end:], '"')
		if quote < 0 {
			return 0
		}
		end += quote + 1
		backslashes := 0
		for text[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}
