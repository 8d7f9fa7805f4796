package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// MaxDepth is how deep JSON may be nested. It is the limit of encoding/json.
const MaxDepth = 10000

// ValidJSON reports whether text is JSON that is nested at most MaxDepth deep.
func ValidJSON(text string) bool {
	// gjson is the faster, but recurses without a bound. So it gets only text with too few brackets to be too deep.
	if strings.Count(text, "[")+strings.Count(text, "{") <= MaxDepth {
		return gjson.Valid(text)
	}
	return json.Valid(asBytes(text))
}

func startsLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// jsonError says why text is not valid JSON. It finds out only when asked, which most readers never do.
type jsonError struct{ what, text string }

func (e *jsonError) Error() string {
	if e.text == "" {
		return e.what + " is empty"
	}
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(asBytes(e.text), new(json.RawMessage)))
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

// Scalar returns a string, or a number with every digit, and "" for anything else.
func Scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// MemberName returns the key of an object's member, or the index of an array's, as gjson's ForEach gives it.
func MemberName(key gjson.Result) string {
	if key.Type == gjson.Number {
		return strconv.Itoa(int(key.Num))
	}
	return key.Str
}
