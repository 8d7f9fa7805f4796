package ingest

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
)

const (
	idMark   = "<a-unique-event-ID>"
	bulkMark = "<bulk>"
)

// shapes are bodies with the ID, type and timestamp where each provider puts
// them, which is often behind the bulk of the event.
var shapes = map[string]string{
	"adyen": `{"live":"false","notificationItems":[{"NotificationRequestItem":{"additionalData":{<bulk>,"hmacSignature":""},` +
		`"amount":{"currency":"EUR","value":2500},"eventCode":"AUTHORISATION","eventDate":"2027-01-02T03:04:05+01:00",` +
		`"merchantAccountCode":"Shop","merchantReference":"order 1001","paymentMethod":"visa","pspReference":"` + idMark + `","success":"true"}}]}`,
	"bitbucket": `{"push":{<bulk>},"repository":{"full_name":"shop/widgets"}}`,
	"gitea":     `{"ref":"refs/heads/main","repository":{<bulk>}}`,
	"github":    `{"action":"opened","issue":{<bulk>}}`,
	"gitlab":    `{"object_kind":"push","project":{<bulk>}}`,
	"hmac":      `{"data":{<bulk>},"id":"` + idMark + `","type":"order.paid"}`,
	"hubspot":   `[{"eventId":100,"subscriptionType":"contact.propertyChange",<bulk>}]`,
	"linear": `{"action":"create","actor":{"type":"user"},"createdAt":"2027-01-02T03:04:05.000Z","data":{<bulk>},` +
		`"type":"Issue","organizationId":"dc844923","webhookTimestamp":1798859045000,"webhookId":"6915f7bf"}`,
	"mailgun": `{"signature":{"timestamp":"","token":"","signature":""},"event-data":{"id":"` + idMark + `",` +
		`"message":{<bulk>},"recipient":"nobody@example.com","event":"delivered","timestamp":1798859045.25}}`,
	"meta":      `{"object":"whatsapp_business_account","entry":[{<bulk>}]}`,
	"paddle":    `{"event_id":"` + idMark + `","event_type":"transaction.completed","notification_id":"ntf_1","data":{<bulk>}}`,
	"pagerduty": `{"event":{"id":"` + idMark + `","event_type":"incident.triggered","resource_type":"incident","data":{<bulk>}}}`,
	"sentry":    `{"action":"created","data":{<bulk>}}`,
	"shopify":   `{"id":820982911946154508,<bulk>}`,
	"slack": `{"token":"XXYYZZ","team_id":"T0TEST","api_app_id":"A0TEST","event":{"user":"U0TEST","type":"message",<bulk>},` +
		`"type":"event_callback","event_id":"` + idMark + `","event_time":1798859045}`,
	"square":            `{"merchant_id":"MTEST","type":"payment.updated","event_id":"` + idMark + `","data":{<bulk>}}`,
	"standard-webhooks": `{"data":{<bulk>},"object":"event","type":"user.created"}`,
	"stripe": `{"id":"` + idMark + `","object":"event","api_version":"2026-09-30","created":1798859045,"data":{"object":{<bulk>}},` +
		`"livemode":false,"pending_webhooks":1,"request":{"id":null,"idempotency_key":null},"type":"invoice.paid"}`,
	"twilio": "ToCountry=US&ToState=CA&SmsMessageSid=SMfb1a9661cbdcea450bc87ec942f1a27c&NumMedia=0&ToCity=SAN+FRANCISCO&FromZip=94105" +
		"&SmsSid=SMfb1a9661cbdcea450bc87ec942f1a27c&FromState=CA&SmsStatus=received&FromCity=SAN+FRANCISCO&Body=<bulk>&FromCountry=US" +
		"&To=%2B15005550006&MessagingServiceSid=MG9752274e9e519418a7406176694466fa&ToZip=94105&NumSegments=9&MessageSid=" + idMark +
		"&AccountSid=AC0000a1b2c3d4e5f60718293a4b5c6d7e&From=%2B15005550001&ApiVersion=2010-04-01",
	"twitch":      `{"subscription":{"type":"channel.follow","version":"1"},"event":{<bulk>}}`,
	"typeform":    `{"event_id":"` + idMark + `","event_type":"form_response","form_response":{<bulk>}}`,
	"woocommerce": `{"id":727,"status":"processing",<bulk>}`,
	"zoom":        `{"payload":{"object":{<bulk>}},"event_ts":1798859045123,"event":"meeting.started"}`,
}

// bodyOfSize fills a provider's shape with the same bulk as every other's: members of an object, or a form's text.
func bodyOfSize(provider string, size int) []byte {
	shape, random := shapes[provider], rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("order amount customer status created shipping address total note currency invoice the of your is ready")
	word := func() string { return words[random.IntN(len(words))] }
	var bulk strings.Builder
	for n := 0; len(shape)+bulk.Len() < size; n++ {
		if provider == "twilio" {
			bulk.WriteString(url.QueryEscape(fmt.Sprintf("%s %s %s %s %d, ", word(), word(), word(), word(), random.Uint32())))
			continue
		}
		value := [...]string{
			fmt.Sprintf(`"%016x"`, random.Uint64()), fmt.Sprint(random.IntN(100_000)), "null",
			fmt.Sprintf(`"%s %s %s %s"`, word(), word(), word(), word()),
			fmt.Sprintf(`{"id":%d,"url":"https://example.com/%s/%x","tags":["%s"]}`, n, word(), random.Uint32(), word()),
		}[n%5]
		fmt.Fprintf(&bulk, `"%s_%s":%s,`, word(), word(), value)
	}
	return []byte(strings.Replace(shape, bulkMark, strings.TrimSuffix(bulk.String(), ","), 1))
}
