package lineage

import (
	"slices"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/provider"
)

// traits are what a source is known by, apart from its name. Its address may be a secret, so that too is a fingerprint.
type traits struct {
	Provider    string   `json:"provider"` // "" if unknown
	Address     string   `json:"address"`  // its path or its upstream
	Secrets     []string `json:"secrets"`
	Connections []string `json:"connections"`
	Gone        bool     `json:"gone,omitempty"` // from the configuration
}

func traitsOf(source *config.Source, hashKey []byte) traits {
	address := source.Path
	if source.Pull != nil {
		address = source.Pull.URL.URL.String() + " " + source.Pull.Consumer
	}
	t := traits{Provider: source.Provider, Address: fingerprintAddress(hashKey, address)}
	for _, secret := range source.Secrets {
		t.Secrets = append(t.Secrets, provider.Fingerprint(hashKey, secret))
	}
	for _, c := range source.Connections {
		t.Connections = append(t.Connections, c.Name)
	}
	return t
}

func fingerprintAddress(hashKey []byte, address string) string {
	return provider.Fingerprint(hashKey, strings.TrimSuffix(address, "/"))
}

// likeness counts which of address, secret and connections two sources of one provider share.
func (t traits) likeness(other traits) (n int) {
	if t.Provider != "" && t.Provider != other.Provider {
		return 0
	}
	share := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
	}
	sameSecret := share(t.Secrets, other.Secrets) || len(t.Secrets)+len(other.Secrets) == 0
	for _, shared := range [...]bool{t.Address == other.Address, sameSecret, share(t.Connections, other.Connections)} {
		if shared {
			n++
		}
	}
	return n
}

// renames maps old names to new. A source is taken for renamed when one other, and no
// second, shares two of its traits or more, and more than whatever has its name now.
// One trait is not enough: its requests would be signed with a stranger's secret.
func renames(before, now map[string]traits) map[string]string {
	renamed := map[string]string{}
	for name, old := range before {
		best, to := 1, ""
		if same, ok := now[name]; ok {
			if best = old.likeness(same) + 1; best > 2 { // the name counts as one
				continue
			}
		}
		for otherName, other := range now {
			switch n := old.likeness(other); {
			case otherName == name || otherName == config.AlertSource:
			case n > best:
				best, to = n, otherName
			case n == best:
				to = ""
			}
		}
		if to != "" {
			renamed[name] = to
		}
	}
	return renamed
}

// unrecordedSources learns from waiting deliveries the traits of sources that left before there was a record.
func unrecordedSources(stored Stored, cfg *config.Config, before record) map[string]traits {
	found := map[string]traits{}
	for r := range stored.Waiting(before.Sources != nil) {
		renamed := slices.ContainsFunc(before.Renames, func(n config.Rename) bool { return n.From == r.Source })
		if renamed || cfg.Sources[r.Source] != nil {
			continue
		}
		t := traits{Address: fingerprintAddress(stored.HashKey, r.Path), Secrets: strings.Fields(r.Secret)}
		for _, route := range r.Routes {
			t.Connections = append(t.Connections, route.Connection)
		}
		found[r.Source] = t
	}
	return found
}
