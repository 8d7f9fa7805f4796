package provider

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSamples(t *testing.T) {
	for _, p := range senders() {
		t.Run(p.provider, func(t *testing.T) {
			v := p.verifier(t, keyA, keyB)
			if v.keys[0].kind == publicKey {
				if _, err := v.Sample("/in/x", nil, "", arrival); err == nil || !strings.Contains(err.Error(), "public key") {
					t.Errorf("got %v", err)
				}
				return
			}
			req := must(v.Sample("/in/x", nil, "", arrival))
			first, second := v.Verify(req, arrival), v.Verify(must(v.Sample("/in/x?a=1", nil, `my "type"`, arrival)), arrival)
			if first.Outcome != Event || first.Secret != 0 || p.id != "" && first.EventID == second.EventID || !json.Valid(req.Body) && !isForm(req) {
				t.Errorf("%+v and %+v from %s", first, second, req)
			}
			if p.eventType != "" && (first.EventType != sampleType || second.EventType != `my "type"`) {
				t.Errorf("types %q and %q", first.EventType, second.EventType)
			}

			const file = "{\"mine\": 1.0}\n"
			req = must(v.Sample("/in/x", []byte(file), "", arrival))
			signedInBody := p.provider == "mailgun" || p.provider == "linear"
			kept := string(req.Body) == file || signedInBody && strings.HasPrefix(string(req.Body), `{"mine": 1.0,`)
			if v.Verify(req, arrival).Outcome != Event || !kept {
				t.Errorf("a file became %s", req)
			}
		})
	}
}

func TestSampleFiles(t *testing.T) {
	for _, name := range []string{"twilio", "mailgun", "slack"} {
		v := source(t, name, keyA)
		if req := must(v.Sample("/in/x", []byte("a=1&token=old"), "", arrival)); !isForm(req) || v.Verify(req, arrival).Outcome != Event {
			t.Errorf("%s: %s", name, req)
		}
	}
	if _, err := source(t, "mailgun", keyA).Sample("/in/x", []byte("plain text"), "", arrival); err == nil {
		t.Error("a body with no room for Mailgun's signature was accepted")
	}
	if _, err := source(t, "stripe", keyA).Sample("/in/x", []byte(`{"type":"a"}`), "b", arrival); err == nil {
		t.Error("a type that the body contradicts was accepted")
	}
}
