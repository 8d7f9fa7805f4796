package provider

import (
	"net/url"
	"strings"
	"testing"

	"holdfast/internal/webhook"
)

func sendSlack(key, body, mediaType string) *webhook.Request {
	return post(body, contentType, mediaType, "X-Slack-Request-Timestamp", "1790000000", "X-Slack-Signature", "v0="+hexMAC(key, "v0:1790000000:"+body))
}

func zoomValidation(key, token string) *webhook.Request {
	return sendZoom(usual(key), `{"event":"endpoint.url_validation","payload":{"plainToken":`+quoteJSON(token)+`}}`)
}

func metaSubscription(token string) *webhook.Request {
	return &webhook.Request{Method: "GET", Query: "hub.mode=subscribe&hub.challenge=12%263&hub.verify_token=" + token + "&hub_verify_token=" + token}
}

func TestAnswers(t *testing.T) {
	s := usual(keyA)
	const slackChallenge = `{"type":"url_verification","challenge":"c\u003c"}`
	for _, c := range []struct {
		provider, name  string
		req             *webhook.Request
		outcome         Outcome
		status          int
		mediaType, body string
		eventType       string
	}{
		{"slack", "challenge", sendSlack(keyA, slackChallenge, jsonType), Handshake, 200, plainText, "c<", "url_verification"},
		{"slack", "forged challenge", sendSlack(keyB, slackChallenge, jsonType), Rejected, 0, "", "", ""},
		{"slack", "unsigned ssl_check", post("token=t&ssl_check=1", contentType, formType), Ping, 200, "", "", ""},
		{"slack", "signed ssl_check", sendSlack(keyA, "ssl_check=1", formType), Handshake, 200, "", "", ""},
		{"slack", "command", sendSlack(keyA, "text=ssl_check%3D1&command=%2Fgo", formType), Event, 200, "", "", "/go"},
		{"slack", "interaction", sendSlack(keyA, "payload="+url.QueryEscape(`{"type":"shortcut"}`), formType), Event, 200, "", "", "shortcut"},
		{"discord", "events ping", sendDiscord(s, `{"type":0}`), Handshake, 204, jsonType, "", ""},
		{"discord", "event", sendDiscord(s, `{"type":1,"event":{"type":"T"}}`), Event, 204, jsonType, "", "T"},
		{"discord", "event of type 0", sendDiscord(s, `{"type":0,"event":{}}`), Event, 204, jsonType, "", ""},
		{"discord", "interactions ping", sendDiscord(s, `{"id":"1","type":1}`), Handshake, 200, jsonType, `{"type":1}`, ""},
		{"discord", "command", sendDiscord(s, `{"id":"1","type":2}`), Event, 200, jsonType, `{"type":5}`, ""},
		{"discord", "button", sendDiscord(s, `{"id":"1","type":3}`), Event, 200, jsonType, `{"type":6}`, ""},
		{"discord", "forged ping", sendDiscord(usual(keyB), `{"type":1}`), Rejected, 0, "", "", ""},
		{"twitch", "challenge", sendTwitch(s, "webhook_callback_verification", `{"challenge":"c"}`), Handshake, 200, plainText, "c", "T"},
		{"twitch", "revocation", sendTwitch(s, "revocation", `{}`), Event, 200, "", "", "T"},
		{"zoom", "validation", zoomValidation(keyA, `a"b`), Handshake, 200, jsonType,
			`{"plainToken":"a\"b","encryptedToken":"` + hexMAC(keyA, `a"b`) + `"}`, "endpoint.url_validation"},
		{"meta", "subscription", metaSubscription("verify"), Handshake, 200, plainText, "12&3", ""},
		{"meta", "wrong verify token", metaSubscription("other"), Rejected, 0, "", "", ""},
		{"meta", "app secret as verify token", metaSubscription(keyA), Rejected, 0, "", "", ""},
		{"woocommerce", "ping", post("webhook_id=12", contentType, formType), Ping, 200, "", "", ""},
		{"woocommerce", "more than a ping", post("webhook_id=12&a=1", contentType, formType), Rejected, 0, "", "", ""},
		{"twilio", "message", senderOf("twilio").send(s), Event, 200, "text/xml", "<Response/>", ""},
		{"adyen", "payment", senderOf("adyen").send(s), Event, 200, plainText, "[accepted]", "T"},
	} {
		p := senderOf(c.provider)
		if c.provider == providerMeta {
			p.options.VerifyToken = "verify"
		}
		got := p.verifier(t, keyC, keyA).Verify(c.req, arrival)
		if got.Outcome != c.outcome || got.Answer.Status != c.status || got.Answer.ContentType != c.mediaType ||
			string(got.Answer.Body) != c.body || got.EventType != c.eventType || got.Outcome != Event && got.Identity.Key != "" {
			t.Errorf("%s, %s: %+v with body %s", c.provider, c.name, got, got.Answer.Body)
		}
	}
}

func TestMetaWithoutVerifyTokenRefusesHandshakes(t *testing.T) {
	for _, token := range []string{"", keyA} {
		if got := source(t, providerMeta, keyA).Verify(metaSubscription(token), arrival); got.Outcome != Rejected {
			t.Errorf("token %q: %+v", token, got)
		}
	}
}

// Zoom's answer is an HMAC under the signing key, and so the one that could be abused.
// The others are sent the same bait, in case one of them ever learns to sign.
func TestNoHandshakeSignsAnything(t *testing.T) {
	const bait = `v0:1790000000:{"event":"forged"}`
	quoted := quoteJSON(bait)
	var requests []*webhook.Request
	for _, key := range []string{keyA, keyB} {
		unsigned := zoomValidation(key, bait)
		unsigned.Headers.Delete("x-zm-signature")
		challenged := sendStandard(usual(key))
		challenged.Headers.Set("webhook-challenge", bait)
		requests = append(requests, unsigned, challenged, zoomValidation(key, bait),
			sendSlack(key, `{"type":"url_verification","challenge":`+quoted+`}`, jsonType),
			sendTwitch(usual(key), "webhook_callback_verification", `{"challenge":`+quoted+`}`))
	}
	for _, p := range senders() {
		v := p.verifier(t, keyA)
		for _, req := range requests {
			for _, got := range []Verdict{v.Verify(req, arrival), v.Identify(req)} {
				answer := string(got.Answer.Body) + got.Answer.Headers.Get("webhook-challenge-response")
				if strings.Contains(answer, hexMAC(keyA, bait)) || strings.Contains(answer, b64MAC(keyA, bait)) {
					t.Errorf("%s signed the bait in %s", p.provider, req.Body)
				}
			}
		}
	}
	zoom, forged := source(t, "zoom", keyA), zoomValidation(keyB, "harmless")
	if answer := string(zoom.Verify(forged, arrival).Answer.Body) + string(zoom.Identify(forged).Answer.Body); answer != "" {
		t.Errorf("a stranger was answered %s", answer)
	}
}

func TestHandshakeSurvivesACustomEventType(t *testing.T) {
	v := newVerifier(t, Options{Provider: "zoom", Secrets: []string{keyA}, EventType: "body:payload.kind"})
	if got := v.Verify(zoomValidation(keyA, "token"), arrival); got.Outcome != Handshake {
		t.Errorf("%+v", got)
	}
}
