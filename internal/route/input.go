package route

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/payload"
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
	if in.EventID == "" && r.reads.field("event_id") != nil {
		if err := source.UnreadableID(in.Request); err != nil {
			in.IDFault = err.Error()
		}
	}
	if in.EventType == "" && r.reads.field("event_type") != nil {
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
		if e.body == nil {
			if e.body, err = readBody(e.in.Request, e.spec.MaxBody, e.tooLarge); err != nil {
				return nil, err
			}
		}
		if input["body"], err = e.body.value(selected); err != nil {
			return nil, err
		}
	}
	if selected := s.field("headers"); selected != nil {
		input["headers"] = headerFields(e.in.Request.Headers, selected)
	}
	if s.field("query") != nil {
		input["query"] = payload.FormValue(payload.SplitQuery(e.in.Request.Query))
	}
	if s.field("source") != nil {
		input["source"] = e.in.Source
	}
	if s.field("event_id") != nil {
		if e.in.IDFault != "" {
			return nil, errors.New("the event's ID cannot be read: " + e.in.IDFault)
		}
		input["event_id"] = textOrNull(e.in.EventID)
	}
	if s.field("event_type") != nil {
		if e.in.TypeFault != "" {
			return nil, errors.New("the event's type cannot be read: " + e.in.TypeFault)
		}
		input["event_type"] = textOrNull(e.in.EventType)
	}
	if s.field("received_at") != nil {
		// Whole seconds, because that is all that jq's fromdate reads.
		input["received_at"] = e.in.ReceivedAt.UTC().Format(time.RFC3339)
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
func headerFields(headers webhook.Headers, s *selection) map[string]any {
	values := map[string][]string{}
	for _, h := range headers {
		if name := strings.ToLower(h.Name); s.field(name) != nil {
			values[name] = append(values[name], h.Value)
		}
	}
	fields := make(map[string]any, len(values))
	for name, list := range values {
		fields[name] = strings.Join(list, ", ")
	}
	return fields
}
