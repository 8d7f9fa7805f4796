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
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/webhook"
)

const (
	sampleType = "holdfast.test"
	// stripeSampleVersion is for the SDKs that refuse an event of another release than their own.
	// It is stripe-go v85's.
	stripeSampleVersion = "2026-03-25.dahlia"
)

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
	fill := fillSample(id, kind, now)
	if body == nil {
		req.Body = v.sampleBody(fill.Replace(v.sample), id, kind)
	}
	req.Headers.Set(contentType, guessContentType(req.Body))
	for _, p := range v.sampleProfiles() {
		if header := p.eventID.header(); header != "" {
			req.Headers.Set(header, id)
		}
		if header := p.eventType.header(); header != "" {
			req.Headers.Set(header, kind)
		}
	}
	for _, line := range v.sampleHeaders {
		name, value, _ := strings.Cut(line, ": ")
		req.Headers.Set(name, fill.Replace(value))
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

// fillSample fills in a profile's sample. Only a header may hold {type}, which is not quoted.
func fillSample(id, eventType string, now time.Time) *strings.Replacer {
	return strings.NewReplacer("{id}", id, "{type}", eventType,
		"{time}", now.UTC().Format(time.RFC3339),
		"{seconds}", unixSeconds.format(now), "{millis}", unixMillis.format(now))
}

// sampleProfiles says where a sample's ID and type go: where the provider's SDKs
// look for them, and where the source's own event_id and event_type do.
func (v *Verifier) sampleProfiles() []*profile {
	builtIn := slices.IndexFunc(catalog(), func(p profile) bool { return p.name == v.name })
	return []*profile{&catalog()[builtIn], &v.profile}
}

func (v *Verifier) sampleBody(body, id, eventType string) []byte {
	body = cmp.Or(body, "{}")
	id = quoteJSON(id)
	if body[0] == '{' {
		body = withJSON(body, id, "holdfast_test")
		if !v.YieldsEventType() {
			body = withJSON(body, quoteJSON(eventType), "type")
		}
	}
	switch v.name {
	case providerTwilio:
		if v.eventID.header() != "" && len(v.eventType) == 0 {
			return []byte(url.Values{"Body": {eventType}}.Encode())
		}
	case providerTelegram:
		// Real updates count up from below 2³¹, so these numbers make none of them a duplicate.
		id, body = strconv.FormatInt(1<<40+mathrand.Int64N(1<<50), 10), withJSON("", "{}", eventType)
	}
	for _, p := range v.sampleProfiles() {
		if len(p.eventType) > 0 && p.eventType[0].keys != nil {
			body = withJSON(body, quoteJSON(eventType), p.eventType[0].keys...)
		}
		if len(p.eventID) > 0 && p.eventID[0].keys != nil {
			body = withJSON(body, id, p.eventID[0].keys...)
		}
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
			req.Body = []byte(withJSON(string(req.Body), s.timeFormat.format(now), s.bodyTimestamp[0].keys...))
		}
		s.sign(req, k, v.signedURL(req), id, now)
	}
}
