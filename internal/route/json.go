package route

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
)

// gjsonDepth is how far down gjson, which scans the text again at every level, beats encoding/json.
const gjsonDepth = 6

// maxDepth bounds the values that jq makes, and leaves room to wrap the deepest body.
const maxDepth = 2 * payload.MaxDepth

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
		return payload.DecodeJSON(r.Raw)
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
