package provider

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"holdfast/internal/webhook"
)

const appURL = "http://app.internal:3000/in/x"

var nextDay = arrival.Add(24 * time.Hour)

func newSigner(t testing.TB, v *Verifier, mode, secret string) *Signer {
	t.Helper()
	s, err := NewSigner(v, SignOptions{Mode: mode, Secret: secret, HasURL: true})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// delivered returns req as the destination gets it, and fails if the shared body was written to.
func delivered(t *testing.T, s *Signer, req *webhook.Request, attempt Signing) *webhook.Request {
	t.Helper()
	out := clone(req)
	s.source.RemoveCredential(out)
	shared := out.Body
	attempt.DeliveryID = "dlv_1"
	if attempt.Now.IsZero() {
		attempt.Now = nextDay
	}
	if s.NeedsURL() {
		attempt.URL = "http://user:password@app.internal:3000" + out.Target()
	}
	s.Sign(out, attempt)
	if string(shared) != string(req.Body) {
		t.Error("the shared body was written to")
	}
	return out
}

func sameRequest(a, b *webhook.Request) bool {
	for _, h := range a.Headers {
		if b.Headers.Get(h.Name) != h.Value {
			return false
		}
	}
	return len(a.Headers) == len(b.Headers) && a.Query == b.Query && string(a.Body) == string(b.Body)
}

// A delivery must be the very request that the provider would send to the destination at that moment.
func TestSignAsTheProviderWould(t *testing.T) {
	for _, p := range senders() {
		v, req := p.verifier(t, keyB, keyA), p.send(usual(keyA))
		for name, c := range map[string]struct {
			own      string
			verified int
			want     string
		}{
			"the secret that verified it": {"", 1, keyA},
			"that secret has gone":        {"", -1, keyB},
			"the destination's own":       {keyC, 1, keyC},
		} {
			if c.own != "" && p.provider == providerStandard {
				c.own = whsec(c.own)
			} else if c.own != "" {
				c.own = p.secretFor(c.own)
			}
			s := usual(c.want)
			if s.url = appURL; p.provider != "mailgun" { // which keeps its time and token
				s.at = nextDay
			}
			want := p.send(s)
			if p.notResigned && (!v.bare || c.own == "") {
				want = clone(req)
				v.RemoveCredential(want)
			}
			if format := v.scheme; format != nil && format.anyEntry && c.own == "" && !p.notResigned {
				s.key = map[string]string{keyA: keyB, keyB: keyA}[c.want]
				other := strings.Split(format.signature.get(p.send(s).Headers), format.separator)
				format.signature.set(&want.Headers, format.signature.get(want.Headers)+format.separator+other[len(other)-1])
			}
			if got := delivered(t, newSigner(t, v, modeProvider, c.own), req, Signing{Secret: c.verified}); !sameRequest(got, want) {
				t.Errorf("%s, %s:\n got %s\nwant %s", p.provider, name, got, want)
			}
		}
	}
}

func transformed(req *webhook.Request) *webhook.Request {
	out := clone(req)
	out.Body = []byte(`{"new":true,"webhookTimestamp":1790086400000}`)
	out.Headers.Set(contentType, jsonType)
	out.Headers.Set("Content-Encoding", "gzip")
	return out
}

func TestOnlyTheDestinationsSecretSignsATransform(t *testing.T) {
	for _, p := range senders() {
		v, req := p.verifier(t, keyA), transformed(p.send(usual(keyA)))
		for _, mode := range []string{modeProvider, modeNone} {
			for _, h := range delivered(t, newSigner(t, v, mode, ""), req, Signing{Transformed: true}).Headers {
				for _, word := range []string{"sig", "hmac", "time", "encoding"} {
					if strings.Contains(strings.ToLower(h.Name), word) {
						t.Errorf("%s, %s: %s is left", p.provider, mode, h.Name)
					}
				}
			}
		}
		if v.keys[0].kind == publicKey || p.provider == "mailgun" {
			continue
		}
		out := delivered(t, newSigner(t, v, modeProvider, p.secretFor(keyC)), req, Signing{Transformed: true})
		if got := p.verifier(t, keyC).At("http://app.internal:3000").Verify(out, nextDay); got.Outcome != Event {
			t.Errorf("%s: %+v for %s", p.provider, got, out)
		}
	}
}

func TestCompanionSignatures(t *testing.T) {
	req := post("{}", "X-Gitea-Signature", hexMAC(keyA, "{}"), "X-Forgejo-Signature", hexMAC(keyA, "{}"),
		"X-Hub-Signature-256", "sha256="+hexMAC(keyA, "{}"), "X-Hub-Signature", "sha1=old")
	want := post("{}", "X-Gitea-Signature", hexMAC(keyB, "{}"), "X-Forgejo-Signature", hexMAC(keyB, "{}"),
		"X-Hub-Signature-256", "sha256="+hexMAC(keyB, "{}"))
	for _, name := range []string{"github", "gitea"} {
		v := source(t, name, keyA)
		if got := delivered(t, newSigner(t, v, modeProvider, keyA), req, Signing{}); !reflect.DeepEqual(got, req) {
			t.Errorf("%s: the original signatures should stand: %s", name, got)
		}
		if got := delivered(t, newSigner(t, v, modeProvider, keyB), req, Signing{}); !sameRequest(got, want) {
			t.Errorf("%s, another secret: %s", name, got)
		}
		if got := delivered(t, newSigner(t, v, modeProvider, ""), req, Signing{Transformed: true}); len(got.Headers) != 1 {
			t.Errorf("%s, transformed: %s", name, got)
		}
	}
}

func TestSignatureInAHeaderThatIsNotForwarded(t *testing.T) {
	v := newVerifier(t, Options{Provider: providerHMAC, Secrets: []string{keyA}, Header: "Authorization", Prefix: "HMAC "})
	if got := delivered(t, newSigner(t, v, modeProvider, ""), post("{}"), Signing{}); got.Headers.Get("Authorization") != "HMAC "+hexMAC(keyA, "{}") {
		t.Errorf("%s", got)
	}
}

func TestAdyenBatchIsSignedItemByItem(t *testing.T) {
	batch := func(key string) *webhook.Request {
		return post(` {"notificationItems": [` + adyenElement(key, "P1", "1") + " ,\n" + adyenElement(key, "P2", "2") + `] }`)
	}
	got := delivered(t, newSigner(t, senderOf("adyen").verifier(t, keyA), modeProvider, hexOf(keyB)), batch(keyA), Signing{})
	if !sameRequest(got, batch(keyB)) {
		t.Errorf("%s", got)
	}
}

func TestWithoutAURLOrASignerTheOriginalStands(t *testing.T) {
	p := senderOf("square")
	v, req := p.verifier(t, keyA), p.send(usual(keyA))
	for _, s := range []*Signer{must(NewSigner(v, SignOptions{Mode: modeProvider})), newSigner(t, v, modeNone, keyB)} {
		if got := delivered(t, s, req, Signing{}); s.NeedsURL() || !reflect.DeepEqual(got, req) {
			t.Errorf("%s: %s", s.mode, got)
		}
	}
}

func TestTokenGoesIntoTheQuery(t *testing.T) {
	v := newVerifier(t, Options{Provider: providerToken, Secrets: []string{keyA}, Query: "key"})
	if got := delivered(t, newSigner(t, v, modeProvider, "a&b"), withQuery(post("{}"), "key="+keyA+"&x=1"), Signing{}); got.Query != "x=1&key=a%26b" {
		t.Errorf("%s", got)
	}
}

func TestStandardWebhooksMode(t *testing.T) {
	req := post("{}", "svix-id", "old", "svix-signature", "old", "Webhook-Id", "old")
	want := post("{}", "webhook-id", "dlv_1", "webhook-timestamp", "1790086400", "webhook-signature", "v1,"+b64MAC(keyB, "dlv_1.1790086400.{}"))
	for _, v := range []*Verifier{Trusted(), source(t, providerStandard, whsec(keyA)), source(t, "mailgun", keyA)} {
		for _, transformed := range []bool{false, true} {
			if got := delivered(t, newSigner(t, v, modeStandard, whsec(keyB)), req, Signing{Transformed: transformed}); !sameRequest(got, want) {
				t.Errorf("%s: %s", v.Provider(), got)
			}
		}
	}
}

func TestUnsignedSourcesGoUnsigned(t *testing.T) {
	for _, s := range []*Signer{newSigner(t, Trusted(), modeProvider, keyA), newSigner(t, source(t, providerNone), modeProvider, "")} {
		if got := delivered(t, s, post("{}"), Signing{Secret: -1}); !sameRequest(got, post("{}")) {
			t.Errorf("%s", got)
		}
	}
}

func TestSignerErrors(t *testing.T) {
	none, github, standard := source(t, providerNone), source(t, "github", keyA), source(t, providerStandard, whsec(keyA))
	for _, c := range []struct {
		source            *Verifier
		mode, secret, key string
	}{
		{none, modeStandard, whsec(keyA), "sign"},
		{none, modeProvider, "HUSH", "sign"},
		{github, "hmac", "", "sign"},
		{standard, modeStandard, "", "secret"},
		{github, modeStandard, "HUSH!", "secret"},
		{github, modeStandard, "whpk_" + b64(make([]byte, 32)), "secret"},
		{standard, modeProvider, "HUSH!", "secret"},
	} {
		_, err := NewSigner(c.source, SignOptions{Mode: c.mode, Secret: c.secret})
		wantOptionError(t, err, c.key)
	}
}
