package gateway_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
)

// judged is a request as testdata/sdks/judge.cjs takes it.
type judged struct {
	Provider string            `json:"provider"`
	Secret   string            `json:"secret"`
	Now      int64             `json:"now"`
	Method   string            `json:"method"`
	URL      string            `json:"url"` // that the handler believes it has
	Headers  map[string]string `json:"headers"`
	Body     string            `json:"body"`

	what    string
	refused bool
}

// keyPair is a provider whose events no sample can stand for.
type keyPair struct {
	public string
	send   func(timestamp string) *webhook.Request
}

func keyPairs(t *testing.T) map[string]keyPair {
	edPublic, ed, err := ed25519.GenerateKey(nil)
	check(t, err)
	ec, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	ecPublic, err := x509.MarshalPKIXPublicKey(ec.Public())
	check(t, err)
	const body = `{"type":1,"event":{"type":"ENTITLEMENT_CREATE"}}`
	post := func(headers ...string) *webhook.Request {
		return &webhook.Request{Method: "POST", Path: "/in/src", Body: []byte(body), Headers: headersOf(headers...)}
	}
	return map[string]keyPair{
		"discord": {hex.EncodeToString(edPublic), func(at string) *webhook.Request {
			return post("X-Signature-Timestamp", at, "X-Signature-Ed25519", hex.EncodeToString(ed25519.Sign(ed, []byte(at+body))))
		}},
		"sendgrid": {base64.StdEncoding.EncodeToString(ecPublic), func(at string) *webhook.Request {
			sum := sha256.Sum256([]byte(at + body))
			signature, err := ecdsa.SignASN1(rand.Reader, ec, sum[:])
			check(t, err)
			const prefix = "X-Twilio-Email-Event-Webhook-"
			return post(prefix+"Timestamp", at, prefix+"Signature", base64.StdEncoding.EncodeToString(signature))
		}},
	}
}

// throughAnOutage returns an event as it was sent, and as it was delivered at once and after a day.
func throughAnOutage(t *testing.T, provider, secret string, pair keyPair) (requests []judged) {
	const public, pinned = "https://hooks.example.com", "https://app.example.com/handler"
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, "public_url = '"+public+"'\n"+providerPipeline(app, provider, secret)+"sign_url = '"+pinned+"'")
	defer g.Kill()
	add := func(what, url string, r *webhook.Request) {
		j := judged{Provider: provider, Secret: secret, Now: g.Clock.Now().UnixMilli(), Method: r.Method, URL: url, Body: string(r.Body), what: what}
		j.Headers = map[string]string{}
		for _, h := range r.Headers {
			j.Headers[strings.ToLower(h.Name)] = h.Value
		}
		requests = append(requests, j)
	}
	addDelivery := func(what string, id event.DeliveryID, attempt int) {
		g.AwaitAttempt(id, attempt)
		got := app.Received()[attempt-1]
		r := &webhook.Request{Method: got.Method, Body: got.Body}
		for name := range got.Header {
			r.Headers.Set(name, got.Header.Get(name))
		}
		add(what, pinned, r)
	}
	var sent *webhook.Request
	if pair.send != nil {
		sent = pair.send(fmt.Sprint(g.Clock.Now().Unix()))
	} else {
		sent = g.Event("src", nil)
	}
	add("the sample", public+sent.Target(), sent)
	id := g.Post(sent)
	addDelivery("the first attempt", id, 1)
	g.Clock.Advance(24 * time.Hour)
	revive(t, g, id)
	addDelivery("an attempt a day later", id, 2)
	return requests
}

func TestProvidersSDKsAcceptSamplesAndLateDeliveries(t *testing.T) {
	slow(t)
	modules := os.Getenv("HOLDFAST_TEST_SDKS")
	if modules == "" && os.Getenv("CI") != "true" {
		t.Skip("set HOLDFAST_TEST_SDKS to the output of .ci/sdks, which needs Node.js and npm")
	}
	t.Parallel()
	var requests []judged
	pairs, otherPairs := keyPairs(t), keyPairs(t)
	hasWindow := map[string]bool{
		"gitlab": true, "hubspot": true, "linear": true, "paddle": true, "slack": true, "standard-webhooks": true, "stripe": true,
		"adyen": false, "discord": false, "github": false, "sendgrid": false, "shopify": false, "square": false, "twilio": false, "zoom": false,
	}
	for provider, window := range hasWindow {
		secret, other := oldSecret, newSecret
		if provider == "adyen" {
			secret, other = strings.Repeat("a1", 32), strings.Repeat("b2", 32)
		} else if pair, ok := pairs[provider]; ok {
			secret, other = pair.public, otherPairs[provider].public
		}
		three := throughAnOutage(t, provider, secret, pairs[provider])
		// These two show that the SDK judges at all.
		forged, stale := three[2], three[1]
		forged.what, forged.Secret, forged.refused = "an attempt under another secret", other, true
		stale.what, stale.Now, stale.refused = "the first attempt's bytes a day later", three[2].Now, window
		requests = append(append(requests, three...), forged, stale)
	}

	input, err := json.Marshal(requests)
	check(t, err)
	judge := exec.CommandContext(t.Context(), "node", "testdata/sdks/judge.cjs")
	judge.Env, judge.Stdin, judge.Stderr = append(os.Environ(), "NODE_PATH="+modules), bytes.NewReader(input), t.Output()
	output, err := judge.Output()
	check(t, err)
	var refusals []string
	check(t, json.Unmarshal(output, &refusals))
	for i, r := range requests {
		if (refusals[i] != "") != r.refused {
			t.Errorf("%s, %s: want refused %t, got %q", r.Provider, r.what, r.refused, refusals[i])
		}
	}
}

// Stripe's Go SDK also refuses an event of another API release than its own.
func TestStripesGoSDKAcceptsTheSample(t *testing.T) {
	app := gatewaytest.NewApp(t)
	g := startAgo(t, 0, providerPipeline(app, "stripe", oldSecret))
	verifyWithSDK(t, app, "stripe", oldSecret)
	g.AwaitAttempt(g.Send("src", ""), 1)
}
