package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	maxDepth = 10000 // encoding/json's own limit
	// gjsonDepth is how far down gjson, which scans the text again at every level, beats encoding/json.
	gjsonDepth = 6
)

func startsLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func validJSON(text string) bool {
	// gjson is the faster, but recurses without a limit: it gets only text that cannot be too deep.
	if len(text) <= maxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return gjson.Valid(text)
	}
	return json.Valid([]byte(text))
}

// explainJSON says why text is not valid JSON, without quoting it.
func explainJSON(what, text string) error {
	if text == "" {
		return fmt.Errorf("%s is empty", what)
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case !ok:
		return fmt.Errorf("%s is not valid JSON", what)
	case strings.Contains(syntax.Error(), "max depth"):
		return fmt.Errorf("%s is nested over %d levels deep", what, maxDepth)
	}
	return fmt.Errorf("%s is not valid JSON (at byte %d)", what, syntax.Offset)
}

// selectJSON builds the selected part of valid JSON, as encoding/json would have it.
func selectJSON(r gjson.Result, s *selection, depth int) (value any, err error) {
	switch {
	case r.Type == gjson.Number:
		return json.Number(r.Raw), nil
	case r.Type == gjson.String:
		return exactString(&r)
	case r.Type != gjson.JSON:
		return r.Value(), nil
	case depth > gjsonDepth:
		return decodeJSON(r.Raw)
	case r.IsArray():
		array, all := []any{}, &selection{whole: true}
		r.ForEach(func(_, element gjson.Result) bool {
			value, err = selectJSON(element, all, depth+1)
			array = append(array, value)
			return err == nil
		})
		return array, err
	}
	object := map[string]any{}
	r.ForEach(func(key, member gjson.Result) bool {
		var name string
		if name, err = exactString(&key); err != nil {
			return false
		}
		if field := s.field(name); field != nil {
			object[name], err = selectJSON(member, field, depth+1)
		}
		return err == nil
	})
	return object, err
}

// exactString leaves to encoding/json what gjson may read differently: broken UTF-8 and unpaired surrogates.
func exactString(r *gjson.Result) (string, error) {
	if utf8.ValidString(r.Str) && (len(r.Raw) == len(r.Str)+2 || !strings.Contains(r.Raw, `\u`)) {
		return r.Str, nil
	}
	var exact string
	err := json.Unmarshal([]byte(r.Raw), &exact)
	return exact, err
}

func decodeJSON(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
