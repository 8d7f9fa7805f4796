// Package lineage carries stored deliveries across changes of the configuration.
// It keeps in the store which sources were renamed, and the rule that a connection
// had before it was pointed elsewhere, and it says why a delivery cannot go on.
package lineage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/route"
	"holdfast/wal"
)

const notes wal.Notes = "lineage"

const noteName = "record"

// record is what is stored. Beside the last configuration, it has what has left it and is still referred to.
type record struct {
	Sources map[string]traits `json:"sources"`
	Renames []config.Rename   `json:"renames"`
	Rules   []rule            `json:"rules"`
}

type rule struct {
	config.Leg
	Events    []string `json:"events,omitempty"`
	Filter    string   `json:"filter,omitempty"`
	Transform string   `json:"transform,omitempty"`
	OrderBy   string   `json:"order_by,omitempty"`
	MaxBody   int64    `json:"max_body"`
	Timeout   int64    `json:"timeout_ns"`
	Former    bool     `json:"former,omitempty"`
}

// Follow notes durably how cfg differs from the configuration before it, which may
// have been another process's, and returns a copy of cfg with its Past. It writes only if they differ.
func Follow(store *wal.Store, cfg *config.Config, log *slog.Logger) (*config.Config, error) {
	stored, err := store.Note(notes, noteName)
	if errors.Is(err, wal.ErrHealing) && store.AwaitHealing(context.Background()) {
		stored, err = store.Note(notes, noteName)
	}
	if err != nil && !errors.Is(err, wal.ErrNotFound) { // it may pass, so the record must not be replaced
		return nil, fmt.Errorf("reading the record of earlier configurations: %w", err)
	}
	var before record
	if err == nil && json.Unmarshal(stored, &before) != nil {
		log.Error("the record of earlier configurations is unreadable; deliveries that depend on it are held")
		before = record{}
	}
	used := usedNames(store)
	next := record{Sources: map[string]traits{}, Renames: before.Renames}
	for name, source := range cfg.Sources {
		next.Sources[name] = traitsOf(source, store.HashKey())
	}
	earlier := unrecordedSources(store, cfg, before)
	maps.Copy(earlier, before.Sources)
	renamed, now := renames(earlier, next.Sources), store.Now()
	if n := len(before.Renames); n > 0 && !now.After(before.Renames[n-1].At) {
		now = before.Renames[n-1].At.Add(time.Microsecond)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		if to, ok := renamed[name]; ok {
			log.Info("a source was renamed; its stored requests follow it", "from", name, "to", to)
			next.Renames = append(next.Renames, config.Rename{From: name, To: to, At: now})
		} else if t := earlier[name]; cfg.Sources[name] == nil && (!t.Gone || used.sources[name]) {
			t.Gone = true
			next.Sources[name] = t // it may yet come back under another name
		}
	}
	next.Rules = followRules(before.Rules, renamed, cfg, used.destinations)

	encoded, err := json.Marshal(next)
	if err == nil && !bytes.Equal(encoded, stored) {
		err = store.Update(func(tx *wal.Tx) error {
			tx.SetNote(notes, noteName, encoded)
			return nil
		})
	}
	followed := *cfg
	followed.Past = next.past()
	return &followed, err
}

// followRules returns cfg's rules, and the former ones that a stored delivery, or one now arriving, may need.
func followRules(before []rule, renamed map[string]string, cfg *config.Config, destinations map[string]bool) (rules []rule) {
	seen := map[config.Leg]bool{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Connections)) {
		c := cfg.Connections[name]
		s := c.Rule.Spec()
		rules, seen[c.Leg()] = append(rules, rule{c.Leg(), s.Events, s.Filter, s.Transform, s.OrderBy, s.MaxBody, int64(s.Timeout), false}), true
	}
	for _, r := range before {
		if r.Source = cmp.Or(renamed[r.Source], r.Source); !seen[r.Leg] && (!r.Former || destinations[r.Destination]) {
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
			past.Rules[r.Leg], _ = route.Compile(route.Spec{
				Events: r.Events, Filter: r.Filter, Transform: r.Transform, OrderBy: r.OrderBy, MaxBody: r.MaxBody, Timeout: time.Duration(r.Timeout),
			})
		}
	}
	return past
}

// names are those under which anything is stored.
type names struct{ sources, destinations map[string]bool }

func usedNames(store *wal.Store) names {
	used := names{map[string]bool{}, map[string]bool{}}
	for b := range store.Counts() {
		if b.Class.RequestState() != 0 {
			used.sources[b.Name] = true
		} else if b.Class.DeliveryState() != 0 {
			used.destinations[b.Name] = true
		}
	}
	return used
}
