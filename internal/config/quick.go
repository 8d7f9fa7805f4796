package config

import (
	"cmp"
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
)

// QuickOptions describes a gateway that has no configuration file. Empty fields take their defaults.
type QuickOptions struct {
	Provider    string // "" is "token"
	Secret      string // required, except for provider "none"; NewSecret makes one
	Forward     string // "" stores requests without delivering them
	Listen      string
	AdminListen string
	DataDir     string
	PublicURL   string
}

// Quick returns a Config with the source "inbox" and, given Forward, the
// destination "app" and the connection "inbox-app". Its problems name the
// flags of the serve command.
func Quick(o QuickOptions, kinds []Kind) (*Config, error) {
	if strings.EqualFold(strings.TrimSpace(o.Provider), "hmac") {
		const why = "hmac needs a configuration file, to name the signature's header and form; " +
			"`holdfast init` writes one to start from"
		return nil, &Error{Problems: []Problem{{Key: "--provider", Message: why}}}
	}
	values := quickTable(map[string]any{"data_dir": o.DataDir, "listen": o.Listen, "public_url": o.PublicURL})
	values["admin"] = quickTable(map[string]any{"listen": o.AdminListen})
	inbox := quickTable(map[string]any{"provider": cmp.Or(o.Provider, "token"), "secret": o.Secret})
	values["sources"] = map[string]any{"inbox": inbox}
	if o.Forward != "" {
		values["destinations"] = map[string]any{"app": map[string]any{"url": o.Forward}}
		values["connections"] = map[string]any{"inbox-app": map[string]any{"source": "inbox", "destination": "app"}}
	}
	l, err := newLoader(document{values: values}, "")
	if err != nil {
		return nil, err
	}
	c, err := l.resolveAll(kinds)
	flags := map[string]string{
		"data_dir": "--data-dir", "listen": "--listen", "public_url": "--public-url", "admin.listen": "--admin-listen",
		"sources.inbox.provider": "--provider", "sources.inbox.secret": "HOLDFAST_SECRET",
		"destinations.app.url": "--forward",
	}
	for i, p := range l.problems { // err holds this same slice
		l.problems[i].Key = cmp.Or(flags[p.Key], p.Key)
	}
	return c, err
}

func quickTable(values map[string]any) map[string]any {
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == "" })
	return values
}

// NewSecret returns at least 128 random bits, as text that is safe in a URL or a header.
func NewSecret() string { return rand.Text() }

// Starter returns a short configuration that is valid as it stands. It holds the
// inbox's secret, so its file should have mode 0600.
func Starter(secret string) string {
	return `# Holdfast's configuration. After a change, run: holdfast check && holdfast reload
# config.example.toml shows every setting.

data_dir = "holdfast-data"
listen = ":8080"
# public_url = "https://hooks.example.com"

# Takes requests at /in/inbox that carry "Authorization: Bearer <secret>".
[sources.inbox]
provider = "token"
secret = ` + strconv.Quote(secret) + `

# Takes GitHub's webhooks at /in/github. Other providers work the same way.
# [sources.github]
# provider = "github"
# secret = "env:GITHUB_SECRET"

# Requests are kept as unrouted until a connection sends them somewhere.
# [destinations.app]
# url = "http://127.0.0.1:3000/hooks"

# [connections.inbox-app]
# source = "inbox"
# destination = "app"
`
}
