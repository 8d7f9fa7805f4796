// Package lineage carries stored deliveries across changes of the configuration.
// It keeps a record of which sources were renamed, and the rule that a connection
// had before it was pointed elsewhere, and it says why a delivery cannot go on.
package lineage

import (
	"cmp"
	"encoding/json"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/route"
)

// record is what is stored. Beside the last configuration, it has what has left it and is still referred to.
type record struct {
	Sources map[string]traits `json:"sources"`
	Renames []config.Rename   `json:"renames"`
	Rules   []rule            `json:"rules"`
}

type rule struct {
	config.Leg
	route.Spec
	Former bool `json:"former,omitempty"`
}

// Stored is what Follow needs to know of the store.
type Stored struct {
	Record  []byte // as Follow last returned it, perhaps to another process; nil at first
	HashKey []byte
	Now     time.Time // on the store's clock
	// Sources and Destinations are the names under which anything is stored.
	Sources, Destinations map[string]bool
	// Waiting yields a sample of the requests that have pending deliveries, or held ones alone.
	Waiting func(onlyHeld bool) iter.Seq[*event.Request]
}

// Follow works out how cfg differs from the configuration before it. It returns a
// copy of cfg with its Past, and the record that must be stored before that takes effect.
func Follow(stored Stored, cfg *config.Config, log *slog.Logger) (*config.Config, []byte, error) {
	var before record
	if stored.Record != nil && json.Unmarshal(stored.Record, &before) != nil {
		log.Error("the record of earlier configurations is unreadable; deliveries that depend on it are held")
		before = record{}
	}
	next := record{Sources: map[string]traits{}, Renames: before.Renames}
	for name, source := range cfg.Sources {
		next.Sources[name] = traitsOf(source, stored.HashKey)
	}
	earlier := unrecordedSources(stored, cfg, before)
	maps.Copy(earlier, before.Sources)
	renamed, now := renames(earlier, next.Sources), stored.Now
	if n := len(before.Renames); n > 0 && !now.After(before.Renames[n-1].At) {
		now = before.Renames[n-1].At.Add(time.Microsecond)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		if to, ok := renamed[name]; ok {
			log.Info("a source was renamed; its stored requests follow it", "from", name, "to", to)
			next.Renames = append(next.Renames, config.Rename{From: name, To: to, At: now})
		} else if t := earlier[name]; cfg.Sources[name] == nil && (!t.Gone || stored.Sources[name]) {
			t.Gone = true
			next.Sources[name] = t // it may yet come back under another name
		}
	}
	next.Rules = followRules(before.Rules, renamed, cfg, stored.Destinations)

	followed := *cfg
	followed.Past = next.past()
	encoded, err := json.Marshal(next)
	return &followed, encoded, err
}

// followRules returns cfg's rules, and the former ones that a stored delivery, or one now arriving, may need.
func followRules(before []rule, renamed map[string]string, cfg *config.Config, used map[string]bool) (rules []rule) {
	seen := map[config.Leg]bool{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Connections)) {
		c := cfg.Connections[name]
		rules = append(rules, rule{Leg: c.Leg(), Spec: c.Rule.Spec()})
		seen[c.Leg()] = true
	}
	for _, r := range before {
		if r.Source = cmp.Or(renamed[r.Source], r.Source); !seen[r.Leg] && (!r.Former || used[r.Destination]) {
			r.Former, seen[r.Leg] = true, true
			rules = append(rules, r)
		}
	}
	return rules
}

func (rec *record) past() config.Past {
	past := config.Past{Renames: rec.Renames, Rules: map[config.Leg]*route.Rule{}}
	for _, r := range rec.Rules {
		if r.Former {
			// One that no longer compiles is kept as nil, which holds its deliveries.
			past.Rules[r.Leg], _ = route.Compile(r.Spec)
		}
	}
	return past
}
