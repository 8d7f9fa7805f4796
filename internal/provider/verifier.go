// Package provider verifies webhook requests, names their events, answers
// handshakes and signs deliveries.
//
// A provider is a profile in catalog.go. Its scheme says which bytes are signed
// and where the signature goes, and is the only description that verifying,
// signing, sampling and diagnosing use.
package provider

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"holdfast/internal/webhook"
)

// Verifier checks the requests of one source. It is safe for concurrent use.
type Verifier struct {
	profile
	keys        []*key // one for each secret, in order
	bare        bool   // the secrets are sent as they are and sign nothing
	verifyToken *key
	lateWindow  time.Duration // the part of lateRetries in which deduplication would stop a replay
	publicURL   string
	trusted     bool
	customType  bool // event_type replaces the provider's own
	customID    bool // and event_id likewise
	repeats
	cuts field // the changing fields that need no parse to be left out
}

// Trusted returns the verifier of requests that Holdfast writes itself. It
// accepts everything, like "none", yet its requests may be signed.
func Trusted() *Verifier {
	return &Verifier{profile: profile{name: providerNone, eventType: inBody("type")}, trusted: true}
}

// Provider returns the provider's name.
func (v *Verifier) Provider() string { return v.name }

// Signed reports whether requests must prove where they come from.
func (v *Verifier) Signed() bool { return len(v.keys) > 0 }

// YieldsEventType reports whether any request can have an event type.
func (v *Verifier) YieldsEventType() bool { return len(v.eventType) > 0 }

// AllowsMethod reports whether the provider ever uses an HTTP method.
func (v *Verifier) AllowsMethod(method string) bool {
	return method == http.MethodPost || slices.Contains(v.methods, method)
}

// At returns a verifier for requests that arrived under another public URL.
// As with Options.PublicURL, the request's path and query are appended to it.
func (v *Verifier) At(publicURL string) *Verifier {
	moved := *v
	moved.publicURL = baseURL(publicURL)
	return &moved
}

// Verify judges req as of the time it arrived. It does not change req.
func (v *Verifier) Verify(req *webhook.Request, at time.Time) Verdict {
	if v.isSubscription(req) {
		return v.verifySubscription(req)
	}
	found := v.authenticate(req)
	if found.reason != "" {
		if v.isPing != nil && v.isPing(req) {
			return Verdict{Outcome: Ping, Secret: -1, Answer: Answer{Status: http.StatusOK}}
		}
		return reject(found.reason)
	}
	var stamp field
	if v.scheme != nil {
		stamp = v.scheme.bodyTimestamp
	}
	var body reading
	v.readEvent(&body, req, stamp)
	if stamp != nil {
		// A missing timestamp counts as the oldest there is, so any window refuses it.
		found.signedAt, _ = v.scheme.timeFormat.parse(body.find(stamp, req))
	}
	if !v.isFresh(found.signedAt, at) {
		return reject(TimestampStale)
	}
	return v.describe(req, &found, &body)
}

// Identify names the event in a request that another node has verified.
func (v *Verifier) Identify(req *webhook.Request) Verdict { return v.accept(req, -1) }

// proof is what checking a request's signature or credential found.
type proof struct {
	reason   Reason // "" when the request is authentic
	secret   int
	signedAt time.Time // zero when the signature comes with no timestamp
}

func (v *Verifier) authenticate(req *webhook.Request) proof {
	switch {
	case !v.Signed():
		return proof{secret: -1}
	case v.bare:
		return v.credential.check(req, v.keys)
	}
	return v.scheme.verify(req, v.keys, v.signedURL(req))
}

func (v *Verifier) signedURL(req *webhook.Request) string {
	if !v.scheme.signsURL() {
		return ""
	}
	return v.publicURL + req.Target()
}

func (v *Verifier) isFresh(signedAt, at time.Time) bool {
	if v.tolerance == 0 || v.bare {
		return true
	}
	age := at.Sub(signedAt)
	return age.Abs() <= v.window(age) || age < 0 && v.allowsFuture
}

// window returns how far a timestamp of the given age may be from the arrival.
func (v *Verifier) window(age time.Duration) time.Duration {
	if age > 0 {
		return max(v.tolerance, v.lateWindow)
	}
	return v.tolerance
}

func reject(reason Reason) Verdict { return Verdict{Reason: reason, Secret: -1} }

// baseURL returns a public URL as providers sign it, ready for a path to be appended.
func baseURL(publicURL string) string {
	return strings.TrimSuffix(withoutUserinfo(publicURL), "/")
}

// TakesToken reports whether a request can pass by presenting one of the secrets itself.
func (v *Verifier) TakesToken() bool {
	return slices.ContainsFunc(v.keys, func(k *key) bool { return k.kind == bareToken })
}
