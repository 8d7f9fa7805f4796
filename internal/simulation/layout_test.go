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

var destinations = []string{"one", "two", "three"}

// connections are told apart at a destination by their source, and by "plain" alone taking source a to "one".
var connections = []struct{ name, source, home, rules string }{
	{"plain", "a", "one", ""},
	{"ordered", "a", "two", "filter = '.body.keep'\norder_by = '.body.key'"},
	{"shaped", "b", "one", `filter = '.body.keep'` + "\n" + `transform = 'if .body.broken then error("broken") else {n: .body.n} end'`},
}

// layout is one configuration. The zero layout has everything in its place.
type layout struct {
	gone    map[string]bool // connections and destinations
	moved   map[string]bool // connections that lead to "three"
	variant int             // of the destinations' settings, a change of which replaces their transports
}

// target returns where a connection leads, or "" if it is not configured.
func (l layout) target(connection string) string {
	for _, c := range connections {
		to := c.home
		if l.moved[c.name] {
			to = "three"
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
	for _, name := range []string{"a", "b"} {
		fmt.Fprintf(&b, "[sources.%s]\nprovider = 'github'\nsecret = 'secret-%[1]s'\ndedupe_window = %q\n", name, dedupeWindow)
	}
	settings := []string{"concurrency = 4", "concurrency = 1", "rate = 20", "breaker = false"}
	for i, name := range destinations {
		if !l.gone[name] {
			fmt.Fprintf(&b, "[destinations.%s]\nurl = '%s/%[1]s'\ntimeout = '10m'\n%[3]s\n", name, url, settings[(i+l.variant)%len(settings)])
			b.WriteString("retry = {schedule = ['100ms', '1s', '2m'], max_attempts = 5, max_age = '1h'}\n")
		}
	}
	for _, c := range connections {
		if to := l.target(c.name); to != "" {
			fmt.Fprintf(&b, "[connections.%s]\nsource = %q\ndestination = %q\n%s\n", c.name, c.source, to, c.rules)
		}
	}
	return b.String()
}

// rearrange writes another configuration.
func (w *world) rearrange() {
	l := layout{gone: map[string]bool{}, moved: map[string]bool{}, variant: w.layout().variant + w.random.IntN(2)}
	for _, name := range append([]string{"plain", "ordered", "shaped"}, destinations...) {
		l.gone[name] = w.random.IntN(7) == 0
	}
	l.moved["ordered"], l.moved["shaped"] = w.random.IntN(4) == 0, w.random.IntN(4) == 0
	w.locked(func() { w.layouts = append(w.layouts, l) })
	w.g.Write(l.text(w.app.URL))
}
