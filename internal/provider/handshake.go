package provider

import (
	"crypto"
	"net/http"
	"strings"

	"holdfast/internal/identity"
	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

const (
	plainText         = "text/plain"
	twitchMessageType = "Twitch-Eventsub-Message-Type"
	// maxPingBody keeps a stranger's large body from being searched for a ping.
	maxPingBody = 1024
	// zoomSignedPrefix starts every string that Zoom signs.
	zoomSignedPrefix = "v0:"
)

// handshake takes no dedupe key: a repeated handshake needs its answer again.
func handshake(verdict Verdict, answer Answer) Verdict {
	verdict.Outcome, verdict.DedupeKeys, verdict.Identity, verdict.Answer = Handshake, nil, identity.Event{}, answer
	return verdict
}

// isHandshake reports whether the body has word at path. The provider's own
// event type would be that word, which spares events another pass over their JSON.
func (v *Verifier) isHandshake(req *webhook.Request, verdict Verdict, path, word string) bool {
	return (verdict.EventType == word || v.customType) && inBody(path).find(req) == word
}

func echo(challenge string) Answer {
	return Answer{
		Status: http.StatusOK, ContentType: plainText, Body: []byte(challenge),
		Headers: webhook.Headers{{Name: "X-Content-Type-Options", Value: "nosniff"}},
	}
}

func jsonAnswer(body string) Answer {
	return Answer{Status: http.StatusOK, ContentType: jsonType, Body: []byte(body)}
}

func refineSlack(v *Verifier, req *webhook.Request, verdict Verdict) Verdict {
	switch {
	case v.isHandshake(req, verdict, "type", "url_verification"):
		return handshake(verdict, echo(inBody("challenge").find(req)))
	case isSlackSSLCheck(req):
		return handshake(verdict, verdict.Answer)
	}
	return verdict
}

func isSlackSSLCheck(req *webhook.Request) bool {
	return len(req.Body) <= maxPingBody && isForm(req) && !looksLikeJSON(req.Body) &&
		param(asString(req.Body), "ssl_check") == "1"
}

func isWooCommercePing(req *webhook.Request) bool {
	number, found := strings.CutPrefix(asString(req.Body), "webhook_id=")
	return found && number != "" && len(number) <= maxPingBody && strings.Trim(number, "0123456789") == ""
}

func refineTwitch(_ *Verifier, req *webhook.Request, verdict Verdict) Verdict {
	// The header is unsigned, so the signed body has to agree with it.
	if req.Headers.Get(twitchMessageType) == "webhook_callback_verification" {
		if challenge := inBody("challenge").find(req); challenge != "" {
			return handshake(verdict, echo(challenge))
		}
	}
	return verdict
}

func refineZoom(v *Verifier, req *webhook.Request, verdict Verdict) Verdict {
	if !v.isHandshake(req, verdict, "event", "endpoint.url_validation") {
		return verdict
	}
	// The answer is an HMAC under the signing key. It goes only to a sender who
	// has shown that key, and is never one that could pass as a request's signature.
	token := inBody("payload.plainToken").find(req)
	if verdict.Secret < 0 || token == "" || strings.HasPrefix(token, zoomSignedPrefix) {
		return handshake(verdict, Answer{Status: http.StatusBadRequest})
	}
	tokenAlone := scheme{template: template{{kind: partBody}}}
	encrypted := tokenAlone.compute(v.keys[verdict.Secret], &message{algorithm: crypto.SHA256, body: token})
	return handshake(verdict, jsonAnswer(`{"plainToken":`+quoteJSON(token)+`,"encryptedToken":"`+encrypted+`"}`))
}

// refineDiscord serves two products whose "type" numbers overlap: webhook
// events, which have an "event" or are type 0, and interactions.
func refineDiscord(_ *Verifier, req *webhook.Request, verdict Verdict) Verdict {
	verdict.Answer = Answer{Status: http.StatusNoContent, ContentType: jsonType}
	body := payload.Read(req, payload.Limit)
	if isDiscordEvent(&body) {
		return verdict
	}
	switch body.At("type") {
	case "":
	case "0":
		return handshake(verdict, verdict.Answer)
	case "1":
		return handshake(verdict, jsonAnswer(`{"type":1}`))
	case "3": // a button or menu: acknowledge it
		verdict.Answer = jsonAnswer(`{"type":6}`)
	case "4": // autocomplete cannot be deferred: offer nothing
		verdict.Answer = jsonAnswer(`{"type":8,"data":{"choices":[]}}`)
	default: // a command or a modal: show "loading"
		verdict.Answer = jsonAnswer(`{"type":5}`)
	}
	return verdict
}

// isSubscription recognises Meta's handshake, the only GET that it sends.
func (v *Verifier) isSubscription(req *webhook.Request) bool {
	return req.Method == http.MethodGet && v.name == providerMeta
}

func (v *Verifier) verifySubscription(req *webhook.Request) Verdict {
	var keys []*key
	if v.verifyToken != nil {
		keys = append(keys, v.verifyToken)
	}
	if found := v.credential.check(req, keys); found.reason != "" {
		return reject(found.reason)
	}
	return answerSubscription(req)
}

func answerSubscription(req *webhook.Request) Verdict {
	if param(req.Query, "hub.mode") != "subscribe" {
		return reject(SignatureMalformed)
	}
	return handshake(Verdict{Secret: -1}, echo(param(req.Query, "hub.challenge")))
}
