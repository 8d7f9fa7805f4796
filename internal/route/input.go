package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

// checkNames refuses a field that is null on every request, since a filter on it would quietly drop them all.
func checkNames(reads *selection) error {
	known := []string{"body", "headers", "query", "source", "event_id", "event_type", "received_at"}
	for _, name := range slices.Sorted(maps.Keys(reads.fields)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the input has no field %q, only .%s; the payload's fields are under .body", name,
				strings.Join(known, ", ."))
		}
	}
	if headers := reads.fields["headers"]; headers != nil {
		for _, name := range slices.Sorted(maps.Keys(headers.fields)) {
			if lower := strings.ToLower(name); lower != name {
				return fmt.Errorf("header names are in lower case: write .headers[%q]", lower)
			}
		}
	}
	return nil
}

// EventReader says why a request's body cannot give its event's ID or type. A source's verifier is one.
type EventReader interface {
	UnreadableID(*webhook.Request) error
	UnreadableType(*webhook.Request) error
}

// FindFaults sets in's faults, so that what is unknown does not pass for null.
// It reads the body only for a missing field that an expression uses.
func (r *Rule) FindFaults(in *Input, source EventReader) {
	if in.EventID == "" && r.reads("event_id") {
		if err := source.UnreadableID(in.Request); err != nil {
			in.IDFault = err.Error()
		}
	}
	if in.EventType == "" && r.reads("event_type") {
		if err := source.UnreadableType(in.Request); err != nil {
			in.TypeFault = err.Error()
		}
	}
}

// input builds the part of jq's input that s selects.
func (e *evaluation) input(s *selection) (map[string]any, error) {
	input := map[string]any{}
	if selected := s.field("body"); selected != nil {
		var err error
		if input["body"], err = e.readBody(selected); err != nil {
			return nil, err
		}
	}
	if s.field("headers") != nil {
		input["headers"] = headerFields(e.Input.Request.Headers)
	}
	if s.field("query") != nil {
		input["query"] = payload.FormValue(payload.SplitQuery(e.Input.Request.Query))
	}
	if s.field("source") != nil {
		input["source"] = e.Input.Source
	}
	if s.field("event_id") != nil {
		if e.Input.IDFault != "" {
			return nil, errors.New("the event's ID cannot be read: " + e.Input.IDFault)
		}
		input["event_id"] = textOrNull(e.Input.EventID)
	}
	if s.field("event_type") != nil {
		if e.Input.TypeFault != "" {
			return nil, errors.New("the event's type cannot be read: " + e.Input.TypeFault)
		}
		input["event_type"] = textOrNull(e.Input.EventType)
	}
	if s.field("received_at") != nil {
		// Whole seconds, because that is all that jq's fromdate reads.
		input["received_at"] = e.Input.ReceivedAt.UTC().Format(time.RFC3339)
	}
	return input, nil
}

func textOrNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// headerFields joins repeated headers with commas, as HTTP defines them.
func headerFields(headers webhook.Headers) map[string]any {
	values := map[string][]string{}
	for _, h := range headers {
		name := strings.ToLower(h.Name)
		values[name] = append(values[name], h.Value)
	}
	fields := make(map[string]any, len(values))
	for name, list := range values {
		fields[name] = strings.Join(list, ", ")
	}
	return fields
}

// readBody returns the selected part of the body, as jq sees it.
func (e *evaluation) readBody(s *selection) (value any, err error) {
	if e.whole != nil {
		return e.whole, nil
	}
	if e.body == nil {
		e.body = &payload.Body{Err: payload.TooLargeError(e.spec.MaxBody)}
		if !e.TooLarge {
			*e.body = payload.Read(e.Input.Request, e.spec.MaxBody)
		}
	}
	if _, tooLarge := errors.AsType[payload.TooLargeError](e.body.Err); tooLarge {
		return nil, fmt.Errorf("the body is over the %s that jq may read", phrase.Size(e.spec.MaxBody))
	}
	if e.body.Err == nil && e.body.JSON != "" && !s.whole {
		return selectJSON(gjson.Parse(e.body.JSON), s)
	}
	e.whole, err = e.body.Value()
	return e.whole, err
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
