package query

import (
	"strings"

	"holdfast/internal/event"
)

func (s *Search) edge() (direction string, at *event.DeliveryID) {
	if s.Rest.NewestFirst {
		return "n", &s.Rest.High
	}
	return "o", &s.Rest.Low
}

// Cursor returns how far s has come, as text that is safe in a URL. Arrivals do not shift it.
func (s *Search) Cursor() string {
	direction, at := s.edge()
	return direction + strings.TrimPrefix(at.String(), "dlv_")
}

// Seek goes on from a Cursor. "" is the start.
func (s *Search) Seek(cursor string) (err error) {
	if cursor == "" {
		return nil
	}
	direction, at := s.edge()
	text, sameOrder := strings.CutPrefix(cursor, direction)
	if *at, err = event.ParseDeliveryID("dlv_" + text); err != nil || !sameOrder {
		return invalid("cursor: %.64q is not the next of a page in this order", cursor)
	}
	return nil
}

// ParseID reads a request's or a delivery's ID. A request's comes back with N at 0.
func ParseID(text string) (id event.DeliveryID, isDelivery bool, err error) {
	switch text = strings.TrimSpace(text); {
	case strings.HasPrefix(text, "dlv_"):
		id, err = event.ParseDeliveryID(text)
		isDelivery = true
	case strings.HasPrefix(text, "req_"):
		id.Request, err = event.ParseID(text)
	default:
		return id, false, invalid("%.64q is neither a request ID (req_…) nor a delivery ID (dlv_…)", text)
	}
	if err != nil {
		err = invalid("%v", err)
	}
	return id, isDelivery, err
}
