package mask_test

import (
	"net/url"
	"testing"

	"holdfast/internal/config"
	"holdfast/internal/mask"
	"holdfast/internal/webhook"
)

func TestCredential(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {"Authorization", "Proxy-Authorization", "set-cookie", "X-Gitlab-Token", "X-API-Key", "apiKey", "X-Auth",
			"client_secret", "Cf-Access-Jwt-Assertion"},
		false: {"Content-Type", "Idempotency-Key", "I-Twilio-Idempotency-Token", "X-Event-Key", "Stripe-Signature",
			"X-GitHub-Delivery", "author", "keyword"},
	} {
		for _, name := range names {
			if mask.Credential(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

func TestMasking(t *testing.T) {
	hidden, _ := url.Parse("https://me:p%40ssword@chat.example/hooks/T0/B0SECRET")
	endpoint := config.Endpoint{URL: hidden, Display: "https://chat.example/…"}
	s := mask.Of(&config.Config{Destinations: map[string]*config.Destination{
		"chat": {Secret: "a/b+c<secret>", URL: endpoint, Settings: config.Server{URL: endpoint}},
	}}).With(&webhook.Request{Headers: webhook.Headers{{Name: "Authorization", Value: "Bearer inbound-token"}}})
	for _, c := range [][2]string{
		{s.Query("a=%ff&%74oken=x&&sig=y&key="), "a=%ff&%74oken=[masked]&&sig=[masked]&key="},
		{s.Header("Location", "/next?api_key=x&page=2"), "/next?api_key=[masked]&page=2"},
		{s.Text("Cannot POST /hooks/T0/B0SECRET as p@ssword"), "Cannot POST [masked] as [masked]"},
		{s.Text("a%2Fb%2Bc%3Csecret%3E a/b+c&lt;secret&gt; inbound-token"), "[masked] [masked] [masked]"},
		{s.Text("Basic bWU6cEBzc3dvcmQ="), "Basic [masked]"},
		{s.Excerpt("cut within a/b+c<sec"), "cut within [masked]"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
