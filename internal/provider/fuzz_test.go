package provider

import (
	"testing"

	"holdfast/internal/webhook"
)

// The seeds are signed with a key that the verifiers lack, so nothing the fuzzer makes of them may pass.
func fuzzProviders(f *testing.F, seed func(index uint8, req *webhook.Request)) (verifiers []*Verifier, requests []*webhook.Request) {
	for i, p := range senders() {
		verifiers, requests = append(verifiers, p.verifier(f, keyA)), append(requests, p.send(usual("a-stranger-chose-this")))
		seed(uint8(i), requests[i])
	}
	return verifiers, requests
}

func wantRefused(t *testing.T, v *Verifier, req *webhook.Request) {
	if got := v.Verify(req, arrival); got.Outcome == Event || got.Outcome == Handshake {
		t.Errorf("%s accepted %s", v.Provider(), req)
	}
	if got := v.Diagnose(req, arrival, DiagnoseOptions{}); got.Cause == CauseValid || got.Text == "" {
		t.Errorf("%s: %+v for %s", v.Provider(), got, req)
	}
	v.Identify(req)
	v.RemoveCredential(req)
}

func FuzzSignatureHeaders(f *testing.F) {
	verifiers, requests := fuzzProviders(f, func(index uint8, req *webhook.Request) {
		for line, h := range req.Headers {
			f.Add(index, uint8(line), h.Value)
		}
	})
	f.Fuzz(func(t *testing.T, index, line uint8, value string) {
		i := int(index) % len(verifiers)
		req := clone(requests[i])
		req.Headers[int(line)%len(req.Headers)].Value = value
		wantRefused(t, verifiers[i], req)
	})
}

func FuzzBodies(f *testing.F) {
	verifiers, requests := fuzzProviders(f, func(index uint8, req *webhook.Request) {
		f.Add(index, req.Headers.Get(contentType), "bodySHA256=0&payload=%7B", req.Body)
	})
	f.Fuzz(func(t *testing.T, index uint8, mediaType, query string, body []byte) {
		i := int(index) % len(verifiers)
		v, req := verifiers[i], clone(requests[i])
		req.Headers.Set(contentType, mediaType)
		req.Query, req.Body = query, body
		wantRefused(t, v, req)
		delivered(t, newSigner(t, v, modeProvider, ""), req, Signing{Secret: -1})
	})
}
