package pull

import (
	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/scheduler/transport"
)

// Kind is the destination with pull = true.
var Kind = config.Kind{
	Name:     "pull = true",
	ChosenBy: "pull",
	Keys:     keys{},
	Misplaced: map[string]string{
		"token": `is only for pull = true; to send a token, write headers = { Authorization = "Bearer …" }`,
	},
	Unused: "has no effect with pull = true, since consumers come to Holdfast",
	Traits: config.Traits{OnDemand: true, Relays: true},
	// Another Holdfast verifies what it pulls as of its first arrival, so it needs the original signature.
	Unsigned: true,
}

type keys struct {
	Pull  config.Setting[bool]   `toml:"pull"`
	Token config.Setting[string] `toml:"token"`
}

type settings struct {
	token string // that consumers present
}

func (k keys) Read(t *config.Table) config.Settings {
	if !k.Token.Present() {
		t.Fail(k.Token, "is required with pull = true")
	}
	return settings{t.Token(k.Token)}
}

func (s settings) Secrets() []string { return []string{s.token} }

func (s settings) Open(d *config.Destination, clk clock.Clock) transport.Transport {
	return newQueue(s.token, d.Timeout, clk)
}
