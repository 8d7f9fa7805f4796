package demo

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/webhook"
)

func pick(choices ...string) string { return choices[rand.IntN(len(choices))] }

func randomText(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(text)
}

func hex(n int) string { return randomText("0123456789abcdef", n) }

func token(n int) string {
	return randomText("0123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", n)
}

func uuid() string { return strings.Join([]string{hex(8), hex(4), hex(4), hex(4), hex(12)}, "-") }

// event is a made-up payload in a provider's manner.
type event struct {
	source, kind, body string
	idHeader           string // unless the ID is in the body
}

func stripeEvent(now time.Time) event {
	kind := pick("invoice.paid", "invoice.paid", "invoice.finalized",
		"charge.succeeded", "payment_intent.succeeded", "charge.refunded")
	object, _, _ := strings.Cut(kind, ".")
	return event{source: "stripe", kind: kind, body: fmt.Sprintf(
		`{"id":"evt_%s","object":"event","type":%q,"created":%d,"livemode":false,`+
			`"data":{"object":{"id":"%s_%s","object":%q,"amount":%d,"currency":%q,`+
			`"customer":"cus_%s","paid":true,"metadata":{"plan":%q}}}}`,
		token(18), kind, now.Unix(), object[:2], token(18), object, 100*(9+rand.IntN(240)),
		pick("eur", "usd"), token(12), pick("starter", "team"))}
}

func githubEvent(time.Time) event {
	e := event{source: "github", kind: pick("push", "push", "push", "pull_request"), idHeader: "X-GitHub-Delivery"}
	repository := fmt.Sprintf(`"repository":{"full_name":"example/%s","private":true}`,
		pick("storefront", "api", "docs"))
	title := pick("Round totals once, at the end", "Cache the product list",
		"Fix the address form on phones", "Update dependencies")
	e.body = fmt.Sprintf(`{"action":"opened","pull_request":{"number":%d,"title":%q},%s}`,
		400+rand.IntN(99), title, repository)
	if e.kind == "push" {
		e.body = fmt.Sprintf(`{"ref":"refs/heads/%s","before":%q,"after":%q,"head_commit":{"message":%q},%s}`,
			pick("main", "main", "main", "checkout-redesign"), hex(40), hex(40), title, repository)
	}
	return e
}

func shopifyEvent(now time.Time) event {
	quantity, price := 1+rand.IntN(3), 18+rand.IntN(60)
	return event{source: "shopify", kind: pick("orders/create", "orders/paid"),
		idHeader: "X-Shopify-Webhook-Id", body: fmt.Sprintf(
			`{"id":%d,"name":"#%d","created_at":%q,"currency":"EUR","total_price":"%d.00","customer":{"name":%q},`+
				`"line_items":[{"title":%q,"quantity":%d,"price":"%d.00"}]}`,
			8e17+rand.Int64N(1e17), 1000+rand.IntN(9000), now.UTC().Format(time.RFC3339), quantity*price,
			pick("Example Café", "Example Studio", "Example Books"),
			pick("Canvas bag", "Enamel mug", "Wool blanket"), quantity, price)}
}

func randomEvent(now time.Time) event {
	makers := []func(time.Time) event{stripeEvent, stripeEvent, shopifyEvent, shopifyEvent, githubEvent}
	return makers[rand.IntN(len(makers))](now)
}

func (e event) signed(cfg *config.Config, now time.Time) (*webhook.Request, error) {
	source := cfg.Sources[e.source]
	r, err := source.Verifier.Sample(source.Path, []byte(e.body), e.kind, now)
	if err == nil && e.idHeader != "" { // these providers sign the body alone
		r.Headers.Set(e.idHeader, uuid())
	}
	return r, err
}
