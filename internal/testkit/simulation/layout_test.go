package simulation_test

import (
	"fmt"
	"strings"
	"time"
)

const (
	retention    = 2 * time.Hour
	dedupeWindow = 3 * time.Hour
)

var destinations = []string{"one", "two", "three", "four"}

// secrets are source a's. Both are always listed, as in the middle of a rotation.
var secrets = [2]string{"first-secret", "second-secret"}

// connections are told apart at a destination by their source, and by "plain" alone taking source a to "one" and "four".
var connections = []struct{ name, source, home, rules, away, awayRules string }{
	{"plain", "a", "one", "", "four", "filter = '.body.keep'\ntransform = '{n: .body.n, away: true}'"},
	{"ordered", "a", "two", orderedRules, "three", orderedRules},
	{"shaped", "b", "one", shapedRules, "three", shapedRules},
}

const (
	orderedRules = "filter = '.body.keep'\norder_by = '.body.key'"
	shapedRules  = `filter = '.body.keep'` + "\n" + `transform = 'if .body.broken then error("broken") else {n: .body.n} end'`
)

// layout is one configuration, and what the applications are set to. The zero layout has everything in its place.
type layout struct {
	gone    map[string]bool // connections and destinations
	moved   map[string]bool // connections that lead away from home
	variant int             // of the destinations' settings, a change of which replaces their transports
	renames int             // of the sources, which keep their paths
	first   int             // the secret that is listed first, and that the provider signs with
	held    int             // the secret that the applications check
}

// name returns what a source is called now. Later names sort after earlier ones.
func (l layout) name(source string) string { return fmt.Sprintf("%s%04d", source, l.renames) }

// target returns where a connection leads, or "" if it is not configured.
func (l layout) target(connection string) string {
	for _, c := range connections {
		to := c.home
		if l.moved[c.name] {
			to = c.away
		}
		if c.name == connection && !l.gone[c.name] && !l.gone[to] {
			return to
		}
	}
	return ""
}

func (l layout) text(url string) string {
	var b strings.Builder
	// A small max_size makes the ballast small, which every cut has to copy. No world comes near it.
	fmt.Fprintf(&b, "storage = {retention = %q, max_size = '32MiB'}\n", retention)
	for _, source := range [][2]string{{"a", fmt.Sprintf("[%q, %q]", secrets[l.first], secrets[1-l.first])}, {"b", "'secret-b'"}} {
		fmt.Fprintf(&b, "[sources.%s]\nprovider = 'github'\npath = '/in/%s'\nsecret = %s\ndedupe_window = %q\n", l.name(source[0]), source[0], source[1], dedupeWindow)
	}
	settings := []string{"concurrency = 4", "concurrency = 1", "rate = 20", "breaker = false"}
	for i, name := range destinations {
		if !l.gone[name] {
			fmt.Fprintf(&b, "[destinations.%s]\nurl = '%s/%[1]s'\ntimeout = '10m'\n%[3]s\n", name, url, settings[(i+l.variant)%len(settings)])
			b.WriteString("retry = {schedule = ['100ms', '1s', '2m'], max_attempts = 5, max_age = '1h'}\n")
		}
	}
	for _, c := range connections {
		rules := c.rules
		if l.moved[c.name] {
			rules = c.awayRules
		}
		if to := l.target(c.name); to != "" {
			fmt.Fprintf(&b, "[connections.%s]\nsource = %q\ndestination = %q\n%s\n", c.name, l.name(c.source), to, rules)
		}
	}
	return b.String()
}

// rearrange writes another configuration.
func (w *world) rearrange() {
	l := w.layout()
	l.gone, l.moved = map[string]bool{}, map[string]bool{}
	l.variant += w.random.IntN(2)
	l.renames += w.random.IntN(4) / 3
	l.first, l.held = w.random.IntN(2), w.random.IntN(2)
	for _, name := range append([]string{"plain", "ordered", "shaped"}, destinations...) {
		l.gone[name] = w.random.IntN(7) == 0
	}
	for _, c := range connections {
		l.moved[c.name] = w.random.IntN(4) == 0
	}
	w.locked(func() { w.layouts = append(w.layouts, l) })
	w.g.Write(l.text(w.app.URL))
}
