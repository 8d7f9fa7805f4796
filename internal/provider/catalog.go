package provider

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"holdfast/internal/webhook"
)

const (
	providerMeta     = "meta"
	providerTelegram = "telegram"
	providerTwilio   = "twilio"
	providerTwitch   = "twitch"
	providerStandard = "standard-webhooks"
	providerHMAC     = "hmac"
	providerToken    = "token"
	providerNone     = "none"

	usualTolerance = 5 * time.Minute
)

// profile is all that is known about one provider.
type profile struct {
	name       string
	parseKey   keyParser   // nil when there is no secret
	scheme     *scheme     // nil when nothing is signed
	credential *credential // nil when no secret is sent as it is
	methods    []string    // besides POST

	tolerance     time.Duration // 0 leaves the timestamp unchecked
	lateRetries   time.Duration // how long after its timestamp the provider may send the same bytes again
	allowsFuture  bool          // only an old timestamp is refused
	oneTimeTokens bool          // replays are stopped by deduplication, not by the signature
	publicOnly    bool          // its keys cannot sign

	eventID, eventType field
	eventTime          field  // says in which day an ID is unique
	answer             Answer // an empty 200 when unset

	// refine turns the verdict on an authentic event into a handshake, or adjusts it.
	refine func(v *Verifier, req *webhook.Request, verdict Verdict) Verdict
	// isPing recognises an unsigned request that needs a 200.
	isPing func(req *webhook.Request) bool

	// sample is the JSON that a sample's ID and type are added to, and sampleHeaders
	// are the further lines that the provider's SDKs need. Both go through fillSample.
	sample        string
	sampleHeaders []string
}

// Names lists the providers in alphabetical order.
func Names() []string {
	var all []string
	for _, p := range catalog() {
		all = append(all, p.name)
	}
	slices.Sort(all)
	return all
}

// standardScheme is Standard Webhooks under the given header prefixes.
func standardScheme(prefixes ...string) *scheme {
	s := &scheme{
		template: parseTemplate("{id}.{timestamp}.{body}"), encoding: inBase64,
		separator: " ", prefix: "v1,", publicPrefix: "v1a,", anyEntry: true,
	}
	for _, prefix := range prefixes {
		s.id = append(s.id, prefix+"id")
		s.timestamp = append(s.timestamp, prefix+"timestamp")
		s.signature = append(s.signature, prefix+"signature")
	}
	return s
}

var catalog = sync.OnceValue(func() []profile {
	body := parseTemplate("{body}")
	get := []string{http.MethodGet}
	// Not GET: link previews and crawlers would make events out of a URL with a token in it.
	generic := []string{http.MethodPut, http.MethodPatch, http.MethodDelete}
	return []profile{{
		name:     "stripe",
		parseKey: textKeyExcept("the endpoint's signing secret, which starts with whsec_", "sk_", "pk_", "rk_", "we_"),
		scheme: &scheme{
			template: parseTemplate("{timestamp}.{body}"), signature: names{"Stripe-Signature"},
			separator: ",", timestampEntry: "t=", prefix: "v1=", anyEntry: true,
		},
		tolerance: usualTolerance, allowsFuture: true,
		eventID: inBody("id"), eventType: inBody("type"),
		sample: `{"object":"event","api_version":"` + stripeSampleVersion +
			`","created":{seconds},"livemode":false,"data":{"object":{}}}`,
	}, {
		name: "github", parseKey: textKey,
		scheme: &scheme{
			template: body, signature: names{"X-Hub-Signature-256"}, prefix: "sha256=",
			legacy:  names{"X-Hub-Signature"},
			mirrors: []mirror{{"X-Gitea-Signature", ""}, {"X-Forgejo-Signature", ""}, {"X-Gogs-Signature", ""}},
		},
		eventID: inHeader("X-GitHub-Delivery"), eventType: inHeader("X-GitHub-Event"),
	}, {
		name: "gitlab", parseKey: gitlabKey,
		scheme: standardScheme("webhook-"), credential: &credential{header: "X-Gitlab-Token"},
		tolerance: usualTolerance,
		eventID:   inHeader("webhook-id", "Idempotency-Key"), eventType: inHeader("X-Gitlab-Event"),
	}, {
		name: "gitea", parseKey: textKey, methods: get,
		scheme: &scheme{
			template: body, signature: names{"X-Gitea-Signature", "X-Forgejo-Signature"}, cover: coverGitea,
			mirrors: []mirror{{"X-Hub-Signature-256", "sha256="}, {"X-Gogs-Signature", ""}},
			legacy:  names{"X-Hub-Signature"},
		},
		eventID:   inHeader("X-Gitea-Delivery", "X-Forgejo-Delivery"),
		eventType: inHeader("X-Gitea-Event", "X-Forgejo-Event"),
	}, {
		name: "bitbucket", parseKey: textKey,
		scheme: &scheme{
			template: body, signature: names{"X-Hub-Signature"}, prefix: "sha256=",
			mirrors: []mirror{{"X-Hub-Signature-256", "sha256="}},
		},
		eventID: inHeader("X-Request-UUID", "X-Request-Id"), eventType: inHeader("X-Event-Key"),
	}, {
		name: "shopify", parseKey: textKeyExcept("the app's client secret", "shpat_"),
		scheme: &scheme{template: body, signature: names{"X-Shopify-Hmac-Sha256", "Shopify-Hmac-Sha256"},
			encoding: inBase64},
		eventID:   inHeader("X-Shopify-Webhook-Id", "Shopify-Webhook-Id"),
		eventType: inHeader("X-Shopify-Topic", "Shopify-Topic"),
		sampleHeaders: []string{
			"X-Shopify-Shop-Domain: holdfast-test.myshopify.com", "X-Shopify-Api-Version: 2026-10",
			"X-Shopify-Event-Id: {id}", "X-Shopify-Triggered-At: {time}", "X-Shopify-Test: true",
		},
	}, {
		name: "slack", parseKey: textKeyExcept("the app's signing secret", "xoxb-", "xoxp-", "xapp-"),
		scheme: &scheme{
			template: parseTemplate("v0:{timestamp}:{body}"), signature: names{"X-Slack-Signature"}, prefix: "v0=",
			timestamp: names{"X-Slack-Request-Timestamp"},
		},
		tolerance: usualTolerance, allowsFuture: true,
		eventID: inBody("event_id"), eventType: append(inBody("event.type", "type"), place{find: slackFormType}),
		refine: refineSlack, isPing: isSlackSSLCheck,
		sample: `{"type":"event_callback","team_id":"T00000000","api_app_id":"A00000000","event_time":{seconds}}`,
	}, {
		name: providerStandard, parseKey: standardKey,
		scheme: standardScheme("webhook-", "svix-"), tolerance: usualTolerance,
		eventID: inHeader("webhook-id", "svix-id"), eventType: inBody("type"),
		sample: `{"timestamp":"{time}","data":{}}`,
		// Some senders' SDKs read only one of the spellings.
		sampleHeaders: []string{
			"webhook-timestamp: {seconds}", "webhook-signature: ", "svix-id: {id}", "svix-timestamp: {seconds}",
			"svix-signature: ",
		},
	}, {
		name: providerTwilio, parseKey: textKey, methods: get,
		scheme: &scheme{
			template: parseTemplate("{url}{body}"), signature: names{"X-Twilio-Signature"}, encoding: inBase64,
			cover: coverTwilio, otherURLs: twilioURLs, bodyHashParam: twilioBodyHash,
		},
		eventID: inHeader("I-Twilio-Idempotency-Token"),
		answer:  Answer{Status: http.StatusOK, ContentType: "text/xml", Body: []byte("<Response/>")},
	}, {
		name: "paddle",
		parseKey: textKeyExcept("the notification destination's secret key, which starts with pdl_ntfset_", "pdl_live_",
			"pdl_sdbx_", "ntfset_"),
		scheme: &scheme{
			template: parseTemplate("{timestamp}:{body}"), signature: names{"Paddle-Signature"},
			separator: ";", timestampEntry: "ts=", prefix: "h1=",
		},
		tolerance: usualTolerance, allowsFuture: true,
		eventID: inBody("event_id"), eventType: inBody("event_type"),
		sample: `{"notification_id":"{id}","occurred_at":"{time}","data":{}}`,
	}, {
		name: "linear", parseKey: textKeyExcept("the webhook's signing secret", "lin_api_"),
		scheme: &scheme{
			template: body, signature: names{"Linear-Signature"},
			bodyTimestamp: inBody("webhookTimestamp"), timeFormat: unixMillis,
		},
		tolerance: time.Minute, lateRetries: linearRetries,
		eventID: inHeader("Linear-Delivery"), eventType: inBody("type"),
		sample:        `{"action":"create","createdAt":"{time}","data":{}}`,
		sampleHeaders: []string{"Linear-Event: {type}", linearTimestampHeader + ": "},
	}, {
		name: "discord", parseKey: discordKey, publicOnly: true,
		scheme: &scheme{
			template:  parseTemplate("{timestamp}{body}"),
			signature: names{"X-Signature-Ed25519"}, timestamp: names{"X-Signature-Timestamp"},
		},
		eventID: field{{find: discordInteractionID}}, eventType: inBody("event.type"), refine: refineDiscord,
	}, {
		name: "sendgrid", parseKey: sendgridKey, publicOnly: true,
		scheme: &scheme{
			template: parseTemplate("{timestamp}{body}"), encoding: inBase64,
			signature: names{"X-Twilio-Email-Event-Webhook-Signature"},
			timestamp: names{"X-Twilio-Email-Event-Webhook-Timestamp"},
		},
	}, {
		name: "mailgun", parseKey: textKey, oneTimeTokens: true,
		scheme:  &scheme{template: parseTemplate("{timestamp}{id}"), separator: " ", readBody: readMailgun},
		eventID: inBody(mailgunIDPath), eventType: inBody("event-data.event"),
		eventTime: inBody("event-data.timestamp"),
	}, {
		name: "square", parseKey: textKey,
		scheme: &scheme{
			template: parseTemplate("{url}{body}"), signature: names{"X-Square-Hmacsha256-Signature"},
			encoding: inBase64,
			legacy:   names{"X-Square-Signature"},
		},
		eventID: inBody("event_id"), eventType: inBody("type"),
	}, {
		name: "hubspot", parseKey: textKey, methods: get,
		scheme: &scheme{
			template: parseTemplate("{method}{url}{body}{timestamp}"), signature: names{"X-HubSpot-Signature-v3"},
			encoding:  inBase64,
			timestamp: names{"X-HubSpot-Request-Timestamp"}, timeFormat: unixMillis, cover: coverHubSpot,
			legacy: names{hubSpotOldSignature, hubSpotOldVersion}, renewLegacy: renewHubSpot,
		},
		tolerance: usualTolerance, allowsFuture: true,
		sample:        `[{"subscriptionType":"` + sampleType + `","occurredAt":{millis}}]`,
		sampleHeaders: []string{hubSpotOldVersion + ": v1"},
	}, {
		name: "zoom", parseKey: textKey,
		scheme: &scheme{
			template: parseTemplate(zoomSignedPrefix + "{timestamp}:{body}"), signature: names{"x-zm-signature"},
			prefix:    "v0=",
			timestamp: names{"x-zm-request-timestamp"}, timeFormat: anyTime,
		},
		eventType: inBody("event"), refine: refineZoom,
		sample: `{"event_ts":{millis},"payload":{}}`,
	}, {
		name: providerMeta, parseKey: textKey, methods: get,
		scheme: &scheme{template: body, signature: names{"X-Hub-Signature-256"}, prefix: "sha256=",
			legacy: names{"X-Hub-Signature"}},
		credential: &credential{query: "hub.verify_token"},
		eventType:  inBody("object"),
		sample:     `{"entry":[]}`,
	}, {
		name: providerTelegram, parseKey: telegramKey,
		credential: &credential{header: "X-Telegram-Bot-Api-Secret-Token"},
		eventID:    inBody("update_id"), eventType: field{{find: telegramType}},
	}, {
		name: "woocommerce", parseKey: textKey,
		scheme:    &scheme{template: body, signature: names{"X-WC-Webhook-Signature"}, encoding: inBase64},
		eventType: inHeader("X-WC-Webhook-Topic"), isPing: isWooCommercePing,
	}, {
		name: "typeform", parseKey: textKey,
		scheme:  &scheme{template: body, signature: names{"Typeform-Signature"}, prefix: "sha256=", encoding: inBase64},
		eventID: inBody("event_id"), eventType: inBody("event_type"),
	}, {
		name: "pagerduty", parseKey: textKey,
		scheme:  &scheme{template: body, signature: names{"X-PagerDuty-Signature"}, separator: ",", prefix: "v1="},
		eventID: inBody("event.id"), eventType: inBody("event.event_type"),
		sample: `{"event":{"occurred_at":"{time}","data":{}}}`,
	}, {
		name: "sentry", parseKey: textKey,
		scheme:    &scheme{template: body, signature: names{"Sentry-Hook-Signature"}},
		eventType: inHeader("Sentry-Hook-Resource"),
	}, {
		name: providerTwitch, parseKey: twitchKey,
		scheme: &scheme{
			template: parseTemplate("{id}{timestamp}{body}"), signature: names{"Twitch-Eventsub-Message-Signature"},
			prefix: "sha256=",
			id:     names{"Twitch-Eventsub-Message-Id"}, timestamp: names{"Twitch-Eventsub-Message-Timestamp"},
			timeFormat: rfc3339,
		},
		tolerance: 10 * time.Minute, allowsFuture: true,
		eventID: inHeader("Twitch-Eventsub-Message-Id"), eventType: inHeader("Twitch-Eventsub-Subscription-Type"),
		refine:        refineTwitch,
		sample:        `{"subscription":{},"event":{}}`,
		sampleHeaders: []string{twitchMessageType + ": notification", "Twitch-Eventsub-Subscription-Version: 1"},
	}, {
		name: "adyen", parseKey: hexKey,
		scheme:    &scheme{template: body, signature: names{"HmacSignature"}, encoding: inBase64, itemized: true},
		eventType: inBody(adyenItems+".0."+adyenItem+".eventCode", "type"),
		answer:    Answer{Status: http.StatusOK, ContentType: plainText, Body: []byte("[accepted]")},
		sample: `{"live":"false","notificationItems":[{"NotificationRequestItem":` +
			`{"amount":{"currency":"EUR","value":0},"eventDate":"{time}","pspReference":"{id}",` +
			`"merchantAccountCode":"HoldfastTest","merchantReference":"` + sampleType + `","success":"false"}}]}`,
	}, {
		name: providerHMAC, parseKey: textKey, methods: generic, tolerance: usualTolerance,
	}, {
		name: "basic", parseKey: basicKey, methods: generic,
		credential: &credential{header: authorization, kind: basic},
	}, {
		name: providerToken, parseKey: tokenKey, methods: generic,
		credential: &credential{header: authorization, kind: bearer, query: "token"},
	}, {
		name: providerNone, methods: generic,
	}}
})
