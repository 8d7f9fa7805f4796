package provider

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripewebhook "github.com/stripe/stripe-go/v85/webhook"

	"holdfast/internal/webhook"
)

func stripeJudge(req *webhook.Request) error {
	return stripewebhook.ValidatePayload(req.Body, req.Headers.Get("Stripe-Signature"), keyA)
}

func standardJudge(req *webhook.Request) error {
	headers := http.Header{}
	for _, h := range req.Headers {
		headers.Add(h.Name, h.Value)
	}
	return must(standardwebhooks.NewWebhook(whsec(keyA))).Verify(req.Body, headers)
}

// The SDKs read the system's clock, which synctest moves on by a week.
func TestOfficialSDKsAcceptEveryAttempt(t *testing.T) {
	for _, c := range []struct {
		provider, mode, secret string
		judge                  func(*webhook.Request) error
	}{
		{"stripe", modeProvider, "", stripeJudge},
		{"standard-webhooks", modeProvider, "", standardJudge},
		{"gitlab", modeProvider, "", standardJudge},
		{"github", modeStandard, whsec(keyA), standardJudge},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, s := senderOf(c.provider), usual(keyA)
			s.at = time.Now()
			v, req := p.verifier(t, keyB, keyA), p.send(s)
			signer, verdict := newSigner(t, v, c.mode, c.secret), v.Verify(req, s.at)
			for _, wait := range []time.Duration{0, time.Hour, 7 * 24 * time.Hour} {
				time.Sleep(wait)
				if err := c.judge(delivered(t, signer, req, Signing{Secret: verdict.Secret, Now: time.Now()})); err != nil {
					t.Errorf("%s after %s: %v", c.provider, wait, err)
				}
				if wait > 0 && c.judge(req) == nil {
					t.Errorf("%s after %s: the SDK accepts the stale original, so it judges nothing", c.provider, wait)
				}
			}
		})
	}
}

func TestSignaturesOfOfficialSDKsVerify(t *testing.T) {
	body := []byte(`{"id":"evt_1"}`)
	stripe := stripewebhook.GenerateTestSignedPayload(&stripewebhook.UnsignedPayload{Payload: body, Secret: keyA, Timestamp: arrival})
	if got := source(t, "stripe", keyA).Verify(post(string(body), "Stripe-Signature", stripe.Header), arrival); got.Outcome != Event {
		t.Errorf("stripe: %+v", got)
	}
	signature := must(must(standardwebhooks.NewWebhook(whsec(keyA))).Sign("msg_1", arrival, body))
	req := post(string(body), "webhook-id", "msg_1", "webhook-timestamp", "1790000000", "webhook-signature", signature)
	if got := source(t, providerStandard, whsec(keyA)).Verify(req, arrival); got.Outcome != Event {
		t.Errorf("standard-webhooks: %+v", got)
	}
}
