package provider

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"holdfast/internal/webhook"
)

// The senders below are written from the providers' rules and share no code
// with the package, so that a wrong entry in the catalog cannot agree with itself.

const publicURL = "https://hooks.example.com"

var (
	arrival = time.Unix(1_790_000_000, 0)
	b64     = base64.StdEncoding.EncodeToString
)

func hmacOf(algorithm func() hash.Hash, key, text string) []byte {
	h := hmac.New(algorithm, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func hexMAC(key, text string) string { return hex.EncodeToString(hmacOf(sha256.New, key, text)) }
func b64MAC(key, text string) string { return b64(hmacOf(sha256.New, key, text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func post(body string, headers ...string) *webhook.Request {
	req := &webhook.Request{Method: "POST", Path: "/in/x", Body: []byte(body), Headers: webhook.Headers{{Name: contentType, Value: jsonType}}}
	for pair := range slices.Chunk(headers, 2) {
		req.Headers.Set(pair[0], pair[1])
	}
	return req
}

func clone(req *webhook.Request) *webhook.Request {
	c := *req
	c.Headers, c.Body = slices.Clone(req.Headers), slices.Clone(req.Body)
	return &c
}

func newVerifier(t testing.TB, o Options) *Verifier {
	t.Helper()
	if o.PublicURL == "" {
		o.PublicURL = publicURL
	}
	v, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func source(t testing.TB, name string, secrets ...string) *Verifier {
	t.Helper()
	return newVerifier(t, Options{Provider: name, Secrets: secrets})
}

// sending is what a provider needs to send one event.
type sending struct {
	key  string // the raw key, from which secret derives what the user pastes
	url  string
	at   time.Time
	data string // a JSON value that goes into the body
}

func (s sending) unix() string { return strconv.FormatInt(s.at.Unix(), 10) }

// body puts the data first, so that finding an ID or type has to pass over all of it.
func (s sending) body(members string) string { return `{"data":` + s.data + `,` + members + `}` }

type sender struct {
	provider      string
	options       Options
	secret        func(key string) string // nil: the key itself
	send          func(s sending) *webhook.Request
	id, eventType string
	window        time.Duration
	bodyUnsigned  bool // the data can be changed unnoticed
	notResigned   bool
}

func (p sender) secretFor(key string) string {
	if p.secret == nil {
		return key
	}
	return p.secret(key)
}

func (p sender) verifier(t testing.TB, keys ...string) *Verifier {
	t.Helper()
	o := p.options
	o.Provider = p.provider
	for _, key := range keys {
		o.Secrets = append(o.Secrets, p.secretFor(key))
	}
	return newVerifier(t, o)
}

const keyA, keyB, keyC = "first-key-0123456789", "second-key-0123456789", "third-key-0123456789"

func usual(key string) sending {
	return sending{key: key, url: publicURL + "/in/x", at: arrival, data: `{"id":"inner","type":"inner","note":"Grüße 1001"}`}
}

func whsec(key string) string { return "whsec_" + b64([]byte(key)) }

func edKey(key string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(key))
	return ed25519.NewKeyFromSeed(seed[:])
}

func ecKey(key string) *ecdsa.PrivateKey {
	seed := sha256.Sum256([]byte(key))
	return must(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:]))
}

// overBody is a provider that signs the body alone.
func overBody(members, header, prefix string, mac func(key, text string) string, headers ...string) func(sending) *webhook.Request {
	return func(s sending) *webhook.Request {
		b := s.body(members)
		return post(b, append([]string{header, prefix + mac(s.key, b)}, headers...)...)
	}
}

func sendStandard(s sending) *webhook.Request {
	b := s.body(`"type":"T"`)
	return post(b, "webhook-id", "I", "webhook-timestamp", s.unix(), "X-Gitlab-Event", "T",
		"webhook-signature", "v1,"+b64MAC(s.key, "I."+s.unix()+"."+b))
}

func adyenElement(key, reference, data string) string {
	return `{"NotificationRequestItem":{"additionalData":{"more":` + data + `,"hmacSignature":"` +
		b64MAC(key, reference+"::Shop:a:b:2500:EUR:T:true") + `"},"amount":{"currency":"EUR","value":2500},"eventCode":"T",` +
		`"merchantAccountCode":"Shop","merchantReference":"a:b","pspReference":"` + reference + `","success":"true"}}`
}

func mailgunEvent(key, timestamp, token, eventData string) *webhook.Request {
	return post(fmt.Sprintf(`{"signature":{"timestamp":%q,"token":%q,"signature":%q},"event-data":%s}`,
		timestamp, token, hexMAC(key, timestamp+token), eventData))
}

func senders() []sender {
	const fiveMinutes, filler = 5 * time.Minute, `"n":1`
	return []sender{
		{provider: "stripe", id: "I", eventType: "T", window: fiveMinutes, send: func(s sending) *webhook.Request {
			b := s.body(`"id":"I","type":"T"`)
			return post(b, "Stripe-Signature", "t="+s.unix()+",v1="+hexMAC(s.key, s.unix()+"."+b))
		}},
		{provider: "github", id: "I", eventType: "T",
			send: overBody(filler, "X-Hub-Signature-256", "sha256=", hexMAC, "X-GitHub-Delivery", "I", "X-GitHub-Event", "T")},
		{provider: "gitlab", id: "I", eventType: "T", window: fiveMinutes, secret: whsec, send: sendStandard},
		{provider: "gitlab", id: "I", eventType: "T", bodyUnsigned: true, notResigned: true, send: func(s sending) *webhook.Request {
			return post(s.body(filler), "X-Gitlab-Token", s.key, "Idempotency-Key", "I", "X-Gitlab-Event", "T")
		}},
		{provider: "gitea", id: "I", eventType: "T",
			send: overBody(filler, "X-Gitea-Signature", "", hexMAC, "X-Gitea-Delivery", "I", "X-Gitea-Event", "T")},
		{provider: "bitbucket", id: "I", eventType: "T",
			send: overBody(filler, "X-Hub-Signature", "sha256=", hexMAC, "X-Request-UUID", "I", "X-Event-Key", "T")},
		{provider: "shopify", id: "I", eventType: "T",
			send: overBody(filler, "X-Shopify-Hmac-Sha256", "", b64MAC, "X-Shopify-Webhook-Id", "I", "X-Shopify-Topic", "T")},
		{provider: "shopify", id: "I", eventType: "T",
			send: overBody(filler, "Shopify-Hmac-Sha256", "", b64MAC, "Shopify-Webhook-Id", "I", "Shopify-Topic", "T")},
		{provider: "slack", id: "I", eventType: "T", window: fiveMinutes, send: func(s sending) *webhook.Request {
			b := s.body(`"event":{"type":"T"},"type":"event_callback","event_id":"I"`)
			return post(b, "X-Slack-Request-Timestamp", s.unix(), "X-Slack-Signature", "v0="+hexMAC(s.key, "v0:"+s.unix()+":"+b))
		}},
		{provider: "standard-webhooks", id: "I", eventType: "T", window: fiveMinutes, secret: whsec, send: sendStandard},
		{provider: "standard-webhooks", id: "I", eventType: "T", window: fiveMinutes, secret: whsec, send: func(s sending) *webhook.Request {
			req := sendStandard(s)
			for i, h := range req.Headers {
				req.Headers[i].Name = strings.Replace(h.Name, "webhook-", "svix-", 1)
			}
			return req
		}},
		{provider: "standard-webhooks", id: "I", eventType: "T", window: fiveMinutes, notResigned: true,
			secret: func(key string) string { return "whpk_" + b64(edKey(key)[ed25519.SeedSize:]) },
			send: func(s sending) *webhook.Request {
				req := sendStandard(s)
				req.Headers.Set("webhook-signature", "v1a,"+b64(ed25519.Sign(edKey(s.key), []byte("I."+s.unix()+"."+string(req.Body)))))
				return req
			}},
		{provider: "twilio", id: "I", send: func(s sending) *webhook.Request {
			value := b64([]byte(s.data))[:len(s.data)]
			value = strings.NewReplacer("+", "-", "=", "").Replace(value)
			return post("To=%2B1555&b=2&b=1&b=2&Empty=&Body="+value+"+1001", contentType, formType, "I-Twilio-Idempotency-Token", "I",
				"X-Twilio-Signature", b64(hmacOf(sha1.New, s.key, s.url+"Body"+value+" 1001EmptyTo+1555b1b2")))
		}},
		{provider: "paddle", id: "I", eventType: "T", window: fiveMinutes, send: func(s sending) *webhook.Request {
			b := s.body(`"event_id":"I","event_type":"T"`)
			return post(b, "Paddle-Signature", "ts="+s.unix()+";h1="+hexMAC(s.key, s.unix()+":"+b))
		}},
		{provider: "linear", id: "I", eventType: "T", window: time.Minute, send: func(s sending) *webhook.Request {
			return overBody(`"type":"T","webhookTimestamp":`+s.unix()+"000", "Linear-Signature", "", hexMAC, "Linear-Delivery", "I")(s)
		}},
		{provider: "discord", eventType: "T", notResigned: true,
			secret: func(key string) string { return hex.EncodeToString(edKey(key)[ed25519.SeedSize:]) },
			send:   func(s sending) *webhook.Request { return sendDiscord(s, s.body(`"type":1,"event":{"type":"T"}`)) }},
		{provider: "sendgrid", notResigned: true,
			secret: func(key string) string { return b64(must(x509.MarshalPKIXPublicKey(ecKey(key).Public()))) },
			send: func(s sending) *webhook.Request {
				b := "[" + s.body(`"sg_event_id":"I","event":"T"`) + "]\r\n"
				sum := sha256.Sum256([]byte(s.unix() + b))
				return post(b, "X-Twilio-Email-Event-Webhook-Timestamp", s.unix(),
					"X-Twilio-Email-Event-Webhook-Signature", b64(must(ecdsa.SignASN1(rand.Reader, ecKey(s.key), sum[:]))))
			}},
		{provider: "mailgun", id: "I", eventType: "T", bodyUnsigned: true, send: func(s sending) *webhook.Request {
			return mailgunEvent(s.key, s.unix(), "token", s.body(`"id":"I","event":"T","timestamp":1790000000.5`))
		}},
		{provider: "square", id: "I", eventType: "T", send: func(s sending) *webhook.Request {
			b := s.body(`"event_id":"I","type":"T"`)
			return post(b, "X-Square-Hmacsha256-Signature", b64MAC(s.key, s.url+b))
		}},
		{provider: "hubspot", window: fiveMinutes, send: func(s sending) *webhook.Request {
			b, millis := "["+s.body(`"eventId":1`)+"]", s.unix()+"000"
			return post(b, "X-HubSpot-Request-Timestamp", millis, "X-HubSpot-Signature-v3", b64MAC(s.key, "POST"+s.url+b+millis))
		}},
		{provider: "zoom", eventType: "T", send: func(s sending) *webhook.Request { return sendZoom(s, s.body(`"event":"T"`)) }},
		{provider: "meta", eventType: "T", send: overBody(`"object":"T"`, "X-Hub-Signature-256", "sha256=", hexMAC)},
		{provider: "telegram", id: "9007199254740993", eventType: "T", bodyUnsigned: true, notResigned: true, send: func(s sending) *webhook.Request {
			return post(`{"update_id":9007199254740993,"T":`+s.data+`}`, "X-Telegram-Bot-Api-Secret-Token", s.key)
		}},
		{provider: "woocommerce", eventType: "T",
			send: overBody(filler, "X-WC-Webhook-Signature", "", b64MAC, "X-WC-Webhook-Delivery-ID", "I", "X-WC-Webhook-Topic", "T")},
		{provider: "typeform", id: "I", eventType: "T", send: overBody(`"event_id":"I","event_type":"T"`, "Typeform-Signature", "sha256=", b64MAC)},
		{provider: "pagerduty", id: "I", eventType: "T", send: overBody(`"event":{"id":"I","event_type":"T"}`, "X-PagerDuty-Signature", "v1=", hexMAC)},
		{provider: "sentry", eventType: "T", send: overBody(filler, "Sentry-Hook-Signature", "", hexMAC, "Request-ID", "I", "Sentry-Hook-Resource", "T")},
		{provider: "twitch", id: "I", eventType: "T", window: 10 * time.Minute,
			send: func(s sending) *webhook.Request { return sendTwitch(s, "notification", s.body(filler)) }},
		{provider: "adyen", eventType: "T", bodyUnsigned: true, secret: hexOf, send: func(s sending) *webhook.Request {
			return post(`{"live":"false", "notificationItems":[ ` + adyenElement(s.key, "P1", s.data) + `]}`)
		}},
		{provider: "adyen", eventType: "T", secret: hexOf, send: overBody(`"type":"T"`, "HmacSignature", "", b64MAC)},
		{provider: "hmac", id: "I", eventType: "T", window: fiveMinutes,
			options: Options{
				Header: "X-Sig", Algorithm: "sha1", Encoding: "base64", Prefix: "mac ", Template: "{id}|{timestamp}|{body}",
				TimestampHeader: "X-Time", EventID: "header:X-Id", EventType: "body:a.b",
			},
			send: func(s sending) *webhook.Request {
				b, millis := s.body(`"a":{"b":"T"}`), s.unix()+"000"
				return post(b, "X-Id", "I", "X-Time", millis, "X-Sig", "mac "+b64(hmacOf(sha1.New, s.key, "I|"+millis+"|"+b)))
			}},
		{provider: "basic", bodyUnsigned: true, notResigned: true, secret: func(key string) string { return "user:" + key },
			send: func(s sending) *webhook.Request {
				return post(s.body(filler), "Authorization", "Basic "+b64([]byte("user:"+s.key)))
			}},
		{provider: "token", bodyUnsigned: true, notResigned: true, send: func(s sending) *webhook.Request {
			return post(s.body(filler), "Authorization", "Bearer "+s.key)
		}},
	}
}

func hexOf(key string) string { return strings.ToUpper(hex.EncodeToString([]byte(key))) }

func senderOf(name string) sender {
	all := senders()
	return all[slices.IndexFunc(all, func(p sender) bool { return p.provider == name })]
}

func sendDiscord(s sending, body string) *webhook.Request {
	return post(body, "X-Signature-Timestamp", s.unix(),
		"X-Signature-Ed25519", hex.EncodeToString(ed25519.Sign(edKey(s.key), []byte(s.unix()+body))))
}

func sendZoom(s sending, body string) *webhook.Request {
	return post(body, "x-zm-request-timestamp", s.unix(), "x-zm-signature", "v0="+hexMAC(s.key, "v0:"+s.unix()+":"+body))
}

func sendTwitch(s sending, messageType, body string) *webhook.Request {
	at := s.at.UTC().Format(time.RFC3339Nano)
	return post(body, "Twitch-Eventsub-Message-Id", "I", "Twitch-Eventsub-Message-Timestamp", at,
		"Twitch-Eventsub-Message-Type", messageType, "Twitch-Eventsub-Subscription-Type", "T",
		"Twitch-Eventsub-Message-Signature", "sha256="+hexMAC(s.key, "I"+at+body))
}
