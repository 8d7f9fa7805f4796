package provider

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/webhook"
)

func TestDiagnose(t *testing.T) {
	github, stripe, square := source(t, "github", keyA), source(t, "stripe", keyA), source(t, "square", keyA)
	send := func(name string, change func(*sending)) *webhook.Request {
		s := usual(keyA)
		change(&s)
		return senderOf(name).send(s)
	}
	same := func(*sending) {}
	signedWith := func(key string) func(*sending) { return func(s *sending) { s.key = key } }
	signedFor := func(url string, headers ...string) *webhook.Request {
		return post("{}", append(headers, "X-Square-Hmacsha256-Signature", b64MAC(keyA, url+"{}"))...)
	}
	changed := func(signed, arrived string) *webhook.Request {
		return post(arrived, "X-Hub-Signature-256", "sha256="+hexMAC(keyA, signed))
	}
	const body = `{"a":[1,"é/"],"b":{}}`
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(body), "", "  "); err != nil {
		t.Fatal(err)
	}
	deep := strings.Repeat("[", 9000) + strings.Repeat("1,", 1<<20) + "1" + strings.Repeat("]", 9000)
	others := map[string]*Verifier{"self": github, "open": source(t, "none"), "staging": source(t, "github", keyB), "shop": source(t, "shopify", keyC)}

	for name, c := range map[string]struct {
		source      *Verifier
		req         *webhook.Request
		cause, says string
	}{
		"valid":                   {github, send("github", same), CauseValid, "verifies"},
		"missing":                 {github, post("{}"), CauseMissing, "X-Hub-Signature-256"},
		"malformed":               {stripe, post("{}", "Stripe-Signature", "nonsense"), CauseMalformed, "t=<seconds>,v1=<HMAC-SHA256 in hex>"},
		"timestamp header lost":   {source(t, "slack", keyA), post("{}", "X-Slack-Signature", "v0=00"), CauseMalformed, "X-Slack-Request-Timestamp"},
		"wrong secret":            {github, send("github", signedWith("unknown")), CauseMismatch, "secret"},
		"old":                     {stripe, send("stripe", func(s *sending) { s.at = arrival.Add(-time.Hour) }), CauseClock, "1h0m0s (3600 s) before"},
		"early":                   {source(t, "linear", keyA), send("linear", func(s *sending) { s.at = arrival.Add(time.Hour) }), CauseClock, "after"},
		"old and wrong":           {stripe, send("stripe", func(s *sending) { s.at, s.key = arrival.Add(-time.Hour), "x" }), CauseMismatch, "secret"},
		"other scheme":            {square, signedFor("http://hooks.example.com/in/x"), CauseURL, `"http://hooks.example.com/in/x"`},
		"trailing slash":          {square, signedFor(publicURL + "/in/x/"), CauseURL, `/in/x/"`},
		"other host":              {square, signedFor("https://tunnel.example/in/x", "Host", "tunnel.example"), CauseURL, "tunnel.example"},
		"query added":             {square, withQuery(signedFor(publicURL+"/in/x"), "key="+keyA), CauseURL, "query"},
		"unknown URL":             {square, signedFor("https://elsewhere.example/"), CauseMismatch, publicURL + "/in/x"},
		"other source":            {github, send("github", signedWith(keyB)), CauseOtherSource, `"staging"`},
		"swapped secrets":         {github, send("github", signedWith(keyC)), CauseOtherSource, `"shop"`},
		"other source's provider": {github, send("shopify", signedWith(keyC)), CauseOtherSource, `"shop"`},
		"our whitespace":          {source(t, "github", "x", keyA+"\u00a0"), send("github", same), CauseWhitespace, "number 2"},
		"their whitespace":        {github, send("github", signedWith(keyA+"\n")), CauseWhitespace, "sender"},
		"other provider":          {github, send("stripe", same), CauseOtherProvider, `provider "stripe",`},
		"shared scheme":           {stripe, send("meta", signedWith("unknown")), CauseOtherProvider, `provider "meta",`},
		"shared header":           {source(t, "bitbucket", keyA), post("{}", "X-Hub-Signature", "sha1=00", "X-Hub-Signature-256", "sha256=00", "X-GitHub-Event", "push"), CauseOtherProvider, `provider "github",`},
		"newline added":           {github, changed(body, body+"\n"), CauseBodyChanged, "added"},
		"newline removed":         {github, changed(body+"\r\n", body), CauseBodyChanged, "removed"},
		"base64":                  {github, changed(body, b64([]byte(body))), CauseBodyChanged, "base64"},
		"indented":                {github, changed(body, indented.String()), CauseBodyChanged, "re-serialised"},
		"compacted":               {github, changed(indented.String(), body), CauseBodyChanged, "re-serialised"},
		"Python's layout lost":    {github, changed(`{"a": [1, "é/"], "b": {}}`, body), CauseBodyChanged, "re-serialised"},
		"escapes undone":          {github, changed(`{"a":[1,"\u00e9\/"],"b":{}}`, body), CauseBodyChanged, "re-serialised"},
		"too deep to indent":      {github, changed("", deep), CauseMismatch, "secret"},
		"no verify_token":         {source(t, "meta", keyA), metaSubscription("x"), CauseMissing, "verify_token"},
		"token beside signing":    {source(t, "gitlab", whsec(keyA)), post("{}", "X-Gitlab-Token", "x"), CauseMissing, "signing token"},
		"no token":                {source(t, "token", keyA), post("{}"), CauseMissing, `"token" query parameter`},
		"wrong token":             {source(t, "token", keyA), send("token", signedWith("unknown")), CauseMismatch, "secrets"},
		"token of another source": {source(t, "token", keyA), send("token", signedWith(keyB)), CauseOtherSource, `"staging"`},
		"token with whitespace":   {source(t, "token", keyA+" "), send("token", same), CauseWhitespace, "whitespace"},
	} {
		o := DiagnoseOptions{Others: others, Key: fingerprintKey}
		if credential, removed := c.source.RemoveCredential(c.req); removed {
			o.CredentialHash = Fingerprint(o.Key, credential)
		}
		got := c.source.Diagnose(c.req, arrival, o)
		if got.Cause != c.cause || !strings.Contains(got.Text, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.cause, c.says)
		}
		if regexp.MustCompile(`key-0123|[\w+/]{27}`).MatchString(got.Text) {
			t.Errorf("%s shows a secret or a signature: %s", name, got.Text)
		}
	}
}
