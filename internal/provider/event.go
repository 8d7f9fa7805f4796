package provider

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"holdfast/internal/identity"
	"holdfast/internal/webhook"
)

// This file names the event in an authentic request.

func (v *Verifier) accept(req *webhook.Request, secret int) Verdict {
	var body reading
	v.readEvent(&body, req, nil)
	return v.describe(req, &proof{secret: secret}, &body)
}

// describe names the event in an authentic request, and says how to answer it.
func (v *Verifier) describe(req *webhook.Request, found *proof, body *reading) Verdict {
	id := body.find(v.eventID, req)
	verdict := Verdict{
		Outcome:   Event,
		Secret:    found.secret,
		EventID:   label(id),
		EventType: label(body.find(v.eventType, req)),
		Answer:    v.answer,
	}
	if verdict.Answer.Status == 0 {
		verdict.Answer.Status = http.StatusOK
	}
	if id != "" {
		verdict.Identity = v.identityOf(id, verdict.EventID, req, body)
	} else if body.Err != nil && v.scheme != nil && !v.bare {
		verdict.Identity = v.identityAsSigned(req)
	}
	if v.oneTimeTokens {
		verdict.DedupeKeys = mailgunKeys(req)
	}
	if v.lateRetries > 0 { // the event's ID is not signed, so a replay could come with another
		verdict.DedupeKeys = []string{hashedKey("body", asString(req.Body))}
	}
	if v.refine != nil {
		return v.refine(v, req, verdict)
	}
	return verdict
}

func (v *Verifier) identityOf(id, labelled string, req *webhook.Request, body *reading) identity.Event {
	event := identity.Event{Key: labelled, Marks: v.marks(req, body), Judge: v}
	if len(id) > maxLabel || id[0] == 0 {
		event.Key = hashedKey("id", id)
	}
	return event
}

// identityAsSigned reads an unreadable body without the headers that describe it. No signature
// covers those, so a captured request could otherwise pass for a new one under a false encoding.
func (v *Verifier) identityAsSigned(req *webhook.Request) (event identity.Event) {
	bare := *req
	bare.Headers = slices.DeleteFunc(slices.Clone(req.Headers), func(h webhook.Header) bool {
		return h.Is(contentType) || h.Is("Content-Encoding")
	})
	var body reading
	v.readEvent(&body, &bare, nil)
	if id := body.find(v.eventID, &bare); id != "" {
		event = v.identityOf(id, label(id), &bare, &body)
		event.Tentative = true
	}
	return event
}

// TypeInBody reports whether EventType needs a request's body.
func (v *Verifier) TypeInBody() bool { return v.YieldsEventType() && v.eventType.header() == "" }

// EventType returns the type of an authentic request's event, or why it has none.
func (v *Verifier) EventType(req *webhook.Request) (string, error) {
	var body reading
	body.read(req, v.eventType)
	switch found := body.find(v.eventType, req); {
	case found != "":
		return label(found), nil
	case body.Err != nil:
		return "", body.Err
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
	var body reading
	body.read(req, f)
	return body.Err
}
