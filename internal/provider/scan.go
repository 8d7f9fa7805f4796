package provider

import (
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// maxPaths is the most paths in the body that one source reads.
const maxPaths = 8 + maxCuts

// scan reads the paths of several fields in one pass over a body.
type scan struct {
	places [maxPaths]*place
	values [maxPaths]string
	spans  [maxPaths]payload.Span
	body   payload.Body
}

// read leaves the body alone unless a field is in it. It may decompress, so req must be authentic.
func (s *scan) read(req *webhook.Request, fields ...field) {
	var paths [maxPaths]payload.Path
	count, needed := 0, false
	for _, f := range fields {
		for i := range f {
			needed = needed || f[i].header == ""
			if f[i].keys != nil {
				s.places[count], paths[count] = &f[i], f[i].keys
				count++
			}
		}
	}
	if needed {
		s.body = payload.Locate(req, paths[:count], s.values[:count], s.spans[:count])
	}
}

// find returns the value of one of the fields that were read. It may share memory with req.
func (s *scan) find(f field, req *webhook.Request) string {
	for i := range f {
		var value string
		switch p := &f[i]; {
		case p.header != "":
			value = req.Headers.Get(p.header)
		case p.find != nil:
			value = p.find(s.body)
		default:
			value = s.values[slices.Index(s.places[:], p)]
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// TypeInBody reports whether EventType needs a request's body.
func (v *Verifier) TypeInBody() bool { return v.YieldsEventType() && v.eventType.header() == "" }

// EventType returns the type of an authentic request's event, or why it has none.
func (v *Verifier) EventType(req *webhook.Request) (string, error) {
	var s scan
	s.read(req, v.eventType)
	switch found := s.find(v.eventType, req); {
	case found != "":
		return label(found), nil
	case s.body.Err != nil:
		return "", s.body.Err
	case !v.YieldsEventType():
		return "", errors.New("the source has no event_type")
	case v.eventType.header() != "":
		return "", fmt.Errorf("the request has no %s header", v.eventType.header())
	case v.eventType[0].path != "":
		return "", fmt.Errorf("the body has no string or number at %q", v.eventType[0].path)
	}
	return "", errors.New("the body names no type")
}

// UnreadableID returns why the body that should hold the event's ID cannot be read, or nil.
func (v *Verifier) UnreadableID(req *webhook.Request) error { return unreadable(v.eventID, req) }

// UnreadableType is UnreadableID for the event's type.
func (v *Verifier) UnreadableType(req *webhook.Request) error { return unreadable(v.eventType, req) }

func unreadable(f field, req *webhook.Request) error {
	if len(req.Body) == 0 { // it hides nothing
		return nil
	}
	var s scan
	s.read(req, f)
	return s.body.Err
}
