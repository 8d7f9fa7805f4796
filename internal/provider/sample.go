package provider

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/webhook"
)

const sampleType = "holdfast.test"

// Sample returns a request to path, signed with the source's first secret. A nil
// body makes up an event with a fresh ID. An empty eventType means one that is
// plainly a test; where the type is in the body, a given body has to agree with it.
func (v *Verifier) Sample(path string, body []byte, eventType string, now time.Time) (*webhook.Request, error) {
	k, err := v.sampleKey()
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(eventType, isControl) {
		return nil, fmt.Errorf("the event type %q holds a control character", eventType)
	}
	req := &webhook.Request{Method: http.MethodPost, Body: body}
	req.Path, req.Query, _ = strings.Cut(path, "?")
	id, kind := "holdfast_test_"+rand.Text(), cmp.Or(eventType, sampleType)
	if body == nil {
		req.Body = v.sampleBody(id, kind)
	}
	req.Headers.Set(contentType, guessContentType(req.Body))
	if header := v.eventID.header(); header != "" {
		req.Headers.Set(header, id)
	}
	if header := v.eventType.header(); header != "" {
		req.Headers.Set(header, kind)
	}
	if v.name == providerTwitch {
		req.Headers.Set(twitchMessageType, "notification")
	}
	if body != nil && eventType != "" && v.YieldsEventType() && v.eventType.find(req) != eventType {
		return nil, fmt.Errorf("this source reads the event type from the body, and the body's is not %q", eventType)
	}
	if k != nil {
		v.signSample(req, k, id, now)
	}
	if verdict := v.Verify(req, now); verdict.Outcome == Rejected {
		return nil, fmt.Errorf("cannot sign this body as %s would: it is not in a form that %[1]s sends", v.name)
	}
	return req, nil
}

// sampleKey returns the first key that can sign, or nil if the source needs none.
func (v *Verifier) sampleKey() (*key, error) {
	for _, k := range v.keys {
		if v.bare || k.kind == sharedKey {
			return k, nil
		}
	}
	if v.Signed() {
		return nil, fmt.Errorf("this %s source has only a public key, and only the provider can sign for it: "+
			"send a test event from the provider instead", v.name)
	}
	return nil, nil
}

func (v *Verifier) sampleBody(id, eventType string) []byte {
	body := cmp.Or(v.sample, "{}")
	id = quoteJSON(id)
	if body[0] == '{' {
		body = setJSON(body, id, "holdfast_test")
		if !v.YieldsEventType() {
			body = setJSON(body, quoteJSON(eventType), "type")
		}
	}
	switch v.name {
	case providerTwilio:
		if v.eventID.header() != "" && len(v.eventType) == 0 {
			return []byte(url.Values{"Body": {eventType}}.Encode())
		}
	case providerTelegram:
		// Real updates count up from below 2³¹, so these numbers make none of them a duplicate.
		id, body = strconv.FormatInt(1<<40+mathrand.Int64N(1<<50), 10), setJSON("", "{}", eventType)
	}
	if len(v.eventType) > 0 && v.eventType[0].keys != nil {
		body = setJSON(body, quoteJSON(eventType), v.eventType[0].keys...)
	}
	if len(v.eventID) > 0 && v.eventID[0].keys != nil {
		body = setJSON(body, id, v.eventID[0].keys...)
	}
	return []byte(body)
}

func guessContentType(body []byte) string {
	switch {
	case json.Valid(body):
		return jsonType
	case regexp.MustCompile(`^[\w%.\[\]-]+=\S*$`).Match(bytes.TrimSpace(body)):
		return formType
	}
	return http.DetectContentType(body)
}

func (v *Verifier) signSample(req *webhook.Request, k *key, id string, now time.Time) {
	s := v.scheme
	switch {
	case v.bare:
		v.credential.put(req, k.secret)
	case s.readBody != nil:
		s.signMailgun(req, k, now)
	case s.itemized && s.signItems(req, k):
	default:
		if s.bodyTimestamp != nil && isJSONObject(req.Body) {
			req.Body = []byte(setJSON(string(req.Body), s.timeFormat.format(now), s.bodyTimestamp[0].keys...))
		}
		s.sign(req, k, v.signedURL(req), id, now)
	}
}

func isJSONObject(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) && json.Valid(body)
}
