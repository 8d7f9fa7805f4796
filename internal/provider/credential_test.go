package provider

import (
	"fmt"
	"strings"
	"testing"

	"holdfast/internal/webhook"
)

var fingerprintKey = []byte("fingerprint key")

func withQuery(req *webhook.Request, query string) *webhook.Request {
	req.Query = query
	return req
}

// Each request is refused under a wrong secret, stored without its credential,
// and must then pass under the right secret and no other.
func TestCredentialIsRemovedAndCanBeVerifiedAgain(t *testing.T) {
	repeated := post("{}", "X-Key", "u:HUSH+1")
	repeated.Headers = append(repeated.Headers, webhook.Header{Name: "x-key", Value: "HUSH"})
	for name, c := range map[string]struct {
		options   Options
		req       *webhook.Request
		wantQuery string
	}{
		"bearer":        {Options{Provider: "token"}, post("{}", "authorization", "bearer  u:HUSH+1"), ""},
		"query":         {Options{Provider: "token"}, withQuery(post("{}"), "a=%zz&&token=u:HUSH+1&b&%74oken=HUSH&tokens=+"), "a=%zz&&b&tokens=+"},
		"escaped query": {Options{Provider: "token", Query: "k"}, withQuery(post("{}"), "k=u%3AHUSH%2B1"), ""},
		"header":        {Options{Provider: "token", Header: "X-Key"}, withQuery(repeated, "token=kept"), "token=kept"},
		"authorization": {Options{Provider: "token", Header: "Authorization"}, post("{}", "Authorization", "u:HUSH+1"), ""},
		"basic":         {Options{Provider: "basic"}, post("{}", "Authorization", "Basic "+b64([]byte("u:HUSH+1"))), ""},
		"gitlab":        {Options{Provider: "gitlab"}, post("{}", "X-Gitlab-Token", "u:HUSH+1"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Secrets = []string{"u:wrong"}
			wrong := newVerifier(t, c.options)
			c.options.Secrets = []string{"u:wrong", "u:HUSH+1"}
			right := newVerifier(t, c.options)
			if wrong.Verify(c.req, arrival).Reason != SignatureMismatch || right.Verify(c.req, arrival).Outcome != Event {
				t.Fatal("the first verdicts are wrong")
			}
			credential, removed := wrong.RemoveCredential(c.req)
			if !removed || credential != "u:HUSH+1" || c.req.Query != c.wantQuery || len(c.req.Headers) != 1 {
				t.Fatalf("removed %q, %t; left %+v", credential, removed, c.req)
			}
			hash := Fingerprint(fingerprintKey, credential)
			if got := right.Reverify(c.req, arrival, fingerprintKey, hash); got.Outcome != Event || got.Secret != 1 {
				t.Errorf("right secret: %+v", got)
			}
			if wrong.Reverify(c.req, arrival, fingerprintKey, hash).Reason != SignatureMismatch ||
				right.Reverify(c.req, arrival, []byte("other key"), hash).Reason != SignatureMismatch ||
				right.Reverify(c.req, arrival, fingerprintKey, "").Reason != SignatureMissing {
				t.Error("it passed without the right secret, key and hash")
			}
		})
	}
}

func TestCredentialNeverStandsInForASignature(t *testing.T) {
	for _, v := range []*Verifier{
		source(t, "gitlab", "HUSH", whsec(keyA)),
		newVerifier(t, Options{Provider: "meta", Secrets: []string{"HUSH"}, VerifyToken: "HUSH"}),
	} {
		req := withQuery(post("{}"), metaSubscription("HUSH").Query)
		if v.Provider() == "gitlab" {
			req = post("{}", "X-Gitlab-Token", "HUSH")
		}
		first := v.Verify(req, arrival)
		credential, removed := v.RemoveCredential(req)
		again := v.Reverify(req, arrival, fingerprintKey, Fingerprint(fingerprintKey, credential))
		if first.Outcome != Rejected || again.Outcome != Rejected || !removed || strings.Contains(fmt.Sprint(req), "HUSH") {
			t.Errorf("%s: %+v, then %+v; left %+v", v.Provider(), first, again, req)
		}
	}
}

func TestOtherCredentialsAreLeft(t *testing.T) {
	for _, v := range []*Verifier{source(t, "github", keyA), source(t, "token", keyA), Trusted()} {
		req := post("{}", "Authorization", "Basic abc")
		if _, removed := v.RemoveCredential(req); removed || len(req.Headers) != 2 {
			t.Errorf("%s removed %+v", v.Provider(), req)
		}
	}
}

func TestShortCredentialIsRemovedAsAWholeValue(t *testing.T) {
	pair := "Basic " + b64([]byte("u:a+b"))
	for _, c := range []struct{ provider, secret, sent, repeat string }{
		{"token", "a+b", "Bearer a+b", "a+b"},
		{"token", "a+b", "Bearer a+b", "a%2Bb"},
		{"token", "a+b", "Bearer a+b", "Bearer a+b"},
		{"token", "another", "Bearer a+b", "a+b"},
		{"basic", "u:a+b", pair, "a+b"},
		{"basic", "u:a+b", pair, "u:a+b"},
		{"basic", "u:a+b", pair, pair},
		{"basic", "u:another", pair, pair},
	} {
		req := post("{}", "Authorization", c.sent, "X-Repeat", c.repeat, "X-Chance", "a+b+c")
		source(t, c.provider, c.secret).RemoveCredential(req)
		if req.Headers.Get("X-Repeat") != "" || req.Headers.Get("X-Chance") != "a+b+c" {
			t.Errorf("%+v: left %v", c, req.Headers)
		}
	}
}
