package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

// body is a request's body, known to be readable: JSON text, or else a form's fields.
type body struct {
	json string // shares the request's memory
	form map[string]any

	built   any // the part of json that builtAs selects
	builtAs *selection
}

func readBody(r *webhook.Request, limit int64, tooLarge bool) (*body, error) {
	read := payload.Body{Err: payload.TooLargeError(limit)}
	if !tooLarge {
		read = payload.Read(r, limit)
	}
	switch _, tooLarge = errors.AsType[payload.TooLargeError](read.Err); {
	case tooLarge:
		return nil, fmt.Errorf("the body is over the %s that jq may read", phrase.Size(limit))
	case read.Err != nil:
		return nil, read.Err
	case read.JSON == "":
		return &body{form: payload.FormValue(read.Fields)}, nil
	}
	return &body{json: read.JSON}, nil
}

func (b *body) value(s *selection) (_ any, err error) {
	if b.form != nil {
		return b.form, nil
	}
	if b.builtAs == nil || b.builtAs != s && !b.builtAs.whole {
		b.builtAs = s
		b.built, err = selectJSON(gjson.Parse(b.json), s)
	}
	return b.built, err
}

// selectJSON builds the selected part of valid JSON, as encoding/json would have it.
func selectJSON(r gjson.Result, s *selection) (value any, err error) {
	switch {
	case r.Type == gjson.Number:
		return json.Number(r.Raw), nil
	case r.Type == gjson.String && utf8.ValidString(r.Str) && !strings.Contains(r.Raw, `\u`):
		return r.Str, nil // gjson and encoding/json differ only on broken UTF-8 and half a surrogate pair
	case s.whole || !r.IsObject():
		return payload.DecodeJSON(r.Raw)
	}
	object := map[string]any{}
	for key, member := range r.ForEach {
		name := key.Str
		if !utf8.ValidString(name) {
			name = string([]rune(name)) // U+FFFD for each broken byte
		}
		if field := s.field(name); field != nil {
			if object[name], err = selectJSON(member, field); err != nil {
				return nil, err
			}
		}
	}
	return object, nil
}
