package push

import (
	"context"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/scheduler/transport/dial"
)

// Kind is the destination with an http:// or https:// URL.
var Kind = config.Kind{
	Name: "an http:// or https:// destination",
	Schemes: []config.Scheme{
		{Name: "http", Port: "80", Proxy: true},
		{Name: "https", Port: "443", Proxy: true, TLS: config.TLSAlways},
	},
	Keys: keys{},
	Misplaced: map[string]string{
		"sign_url": "is only for an http:// or https:// destination; " +
			"others get the signature for the source's public URL",
	},
	Traits:      config.Traits{HTTP: true},
	Concurrency: 16,
}

type keys struct {
	SignURL config.Setting[string] `toml:"sign_url"`
}

// Settings are those of an HTTP destination.
type Settings struct {
	config.Server
	// SignURL is as written, since an application checks a signature against its own spelling. "" signs for URL.
	SignURL string
}

func (k keys) Read(t *config.Table) config.Settings {
	if !k.SignURL.Present() {
		return Settings{Server: t.Server}
	}
	if t.Destination.Sign != config.SignProvider {
		t.Fail(k.SignURL, `has no effect unless sign = "provider"`)
	}
	text, u := t.URL(k.SignURL, "https", "http")
	if u != nil && u.User != nil {
		t.Fail(k.SignURL, "cannot hold a user or password, which providers leave out of what they sign")
	}
	return Settings{t.Server, strings.TrimSuffix(text, "?")}
}

// Check implements transport.Checker.
func (s Settings) Check(ctx context.Context, d *config.Destination) []finding.Finding {
	return []finding.Finding{dial.Check(ctx, s.Server, "destinations."+d.Name)}
}
