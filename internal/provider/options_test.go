package provider

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func wantOptionError(t *testing.T, err error, key string) {
	t.Helper()
	var got *OptionError
	if !errors.As(err, &got) || got.Key != key || strings.Contains(got.Error(), "HUSH") {
		t.Errorf("got %v, want an error on %s that shows no secret", err, key)
	}
}

func TestOptionErrors(t *testing.T) {
	secret := []string{"HUSH-0123456789"}
	hmac := func(change func(*Options)) Options {
		o := Options{Provider: providerHMAC, Secrets: secret, Header: "X-Sig"}
		change(&o)
		return o
	}
	for key, cases := range map[string][]Options{
		"provider": {{}, {Provider: "strype"}},
		"secret": {
			{Provider: "github"},
			{Provider: "github", Secrets: []string{"HUSH", " \n"}},
			{Provider: "none", Secrets: secret},
			{Provider: "stripe", Secrets: []string{"sk_live_HUSH"}},
			{Provider: "standard-webhooks", Secrets: secret},
			{Provider: "standard-webhooks", Secrets: []string{"whsec_"}},
			{Provider: "standard-webhooks", Secrets: []string{"whpk_HUSH"}},
			{Provider: "gitlab", Secrets: []string{"whsec_HUSH!"}},
			{Provider: "discord", Secrets: []string{"abcd"}},
			{Provider: "sendgrid", Secrets: []string{"HUSH"}},
			{Provider: "adyen", Secrets: secret},
			{Provider: "telegram", Secrets: []string{"123:HUSH"}},
			{Provider: "twitch", Secrets: []string{"HUSH"}},
			{Provider: "basic", Secrets: secret},
			{Provider: "token", Secrets: []string{"HUSH\r\nX: y"}},
		},
		"tolerance": {
			{Provider: "github", Secrets: secret, Tolerance: new(time.Minute)},
			{Provider: "gitlab", Secrets: secret, Tolerance: new(time.Minute)},
			{Provider: "stripe", Secrets: secret, Tolerance: new(-time.Minute)},
		},
		"public_url": {
			{Provider: "twilio", Secrets: secret},
			{Provider: "square", Secrets: secret},
			{Provider: "hubspot", Secrets: secret, PublicURL: "hooks.example.com"},
			hmac(func(o *Options) { o.Template = "{url}{body}" }),
		},
		"verify_token": {{Provider: "github", Secrets: secret, VerifyToken: "HUSH"}},
		"header": {
			{Provider: "github", Secrets: secret, Header: "X"},
			{Provider: "token", Secrets: secret, Header: "X-Token: HUSH"},
			hmac(func(o *Options) { o.Header = "" }),
		},
		"query":     {{Provider: "token", Secrets: secret, Query: "t=HUSH"}, hmac(func(o *Options) { o.Query = "q" })},
		"algorithm": {hmac(func(o *Options) { o.Algorithm = "md5" })},
		"encoding":  {hmac(func(o *Options) { o.Encoding = "base32" })},
		"prefix":    {hmac(func(o *Options) { o.Prefix = "a\n" })},
		"template": {
			hmac(func(o *Options) { o.Template = "{method}" }),
			hmac(func(o *Options) { o.Template = "{time}.{body}" }),
			hmac(func(o *Options) { o.TimestampHeader = "X-Time" }),
		},
		"timestamp_header": {hmac(func(o *Options) { o.Template = "{timestamp}{body}" })},
		"event_id": {
			{Provider: "none", EventID: "id"},
			{Provider: "none", EventID: "body:a..b"},
			{Provider: "token", Secrets: secret, EventID: "header:authorization"},
			hmac(func(o *Options) { o.Template = "{id}{body}" }),
		},
		"event_type": {{Provider: "none", EventType: "header:"}},
	} {
		for _, o := range cases {
			t.Run(key+"/"+o.Provider, func(t *testing.T) {
				_, err := New(o)
				wantOptionError(t, err, key)
			})
		}
	}
}

func TestEncodedSecretsIgnoreSurroundingSpace(t *testing.T) {
	for _, name := range []string{"standard-webhooks", "gitlab", "discord", "sendgrid", "adyen"} {
		p := senderOf(name)
		if got := source(t, name, " "+p.secretFor(keyA)+"\r\n").Verify(p.send(usual(keyA)), arrival); got.Outcome != Event {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAllowsMethod(t *testing.T) {
	github, twilio, token := source(t, "github", keyA), source(t, "twilio", keyA), source(t, "token", keyA)
	if !github.AllowsMethod("POST") || github.AllowsMethod("GET") || github.AllowsMethod("PUT") ||
		!twilio.AllowsMethod("GET") || !token.AllowsMethod("PUT") || token.AllowsMethod("GET") {
		t.Error("a method is allowed or refused wrongly")
	}
}
