package config

import (
	"cmp"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// Kind is one kind of destination. The package of its transport declares it,
// and whoever loads a configuration says which kinds there are.
type Kind struct {
	// Name appears in errors, as in "KEY is only for NAME".
	Name string
	// A table is of this kind if its url has one of Schemes, or if it sets ChosenBy, which is one of Keys.
	Schemes  []Scheme
	ChosenBy string

	// Keys is the zero value of a struct with a toml tag on each of the kind's own Settings or tables.
	// Kinds may share a key, if they give it one type.
	Keys Keys
	// Misplaced replaces "is only for …" for some of Keys.
	Misplaced map[string]string
	// Unused, if set, is said instead of "is only for …" of the keys that this kind does not take.
	Unused string

	Traits
	Concurrency int  // the default; 0 suits a transport that sends in batches
	Unsigned    bool // sign is "none" by default, unless the destination has a secret
}

// Traits are what the rest of Holdfast needs to know of a kind.
type Traits struct {
	// HTTP says that an attempt is an HTTP request to the application, whose status is the outcome.
	HTTP bool
	// OnDemand says that a consumer comes to ask for deliveries.
	OnDemand bool
	// Relays says that another Holdfast may be reading, which verifies the original signature as of its arrival.
	Relays bool
}

// Keys are a kind's own keys in one destination's table, as written.
type Keys interface {
	// Read checks them. It goes on after a problem, so that one run shows them all.
	Read(*Table) Settings
}

// Settings are what a kind has made of its keys: see transport.Settings. A reload opens a new
// transport unless they are deeply equal to the last, so they hold no state and no functions.
type Settings interface {
	// Secrets returns the texts among them that no view or stored response may hold.
	Secrets() []string
}

// Table is a destination's table while its kind reads it.
type Table struct {
	// Destination has what all kinds share. A kind without Schemes may give it a URL, to name where it leads.
	Destination *Destination
	Server      Server // zero for a kind without Schemes, and after a problem with the url

	l   *loader
	url place
}

// Key is any Setting.
type Key interface{ where() place }

// Fail reports a problem with a key, unless it has one already. The message must not repeat a secret.
func (t *Table) Fail(key Key, format string, args ...any) { t.l.fail(key.where(), format, args...) }

// FailURL is Fail for the key url.
func (t *Table) FailURL(message string) { t.l.fail(t.url, "%s", message) }

// OneOf returns the choice that s names. The first is the default.
func (t *Table) OneOf(s Setting[string], choices ...string) string {
	return t.l.oneOf(s, choices[0], choices...)
}

// URL resolves a setting that holds a URL, and returns it as written too. It is nil after a problem.
func (t *Table) URL(s Setting[string], schemes ...string) (text string, u *url.URL) {
	text, _ = t.l.dereference(s.place, s.value)
	text = strings.TrimSpace(text)
	return text, t.l.parseURL(s.place, text, schemes...)
}

// Token resolves a bearer token that callers present to Holdfast, which must be like no other.
func (t *Table) Token(s Setting[string]) string {
	token := t.l.token(s)
	if owner, taken := t.l.tokenOwners[token]; taken && token != "" {
		t.Fail(s, "is the same as %s; each token must open only one thing", owner)
	}
	t.l.tokenOwners[token] = s.key
	return token
}

// kindKeys is a kind with its keys in one table. Every table is bound to every
// kind's keys, since which kind it is of is known only once it has been read.
type kindKeys struct {
	*Kind
	keys reflect.Value // a struct of Kind.Keys's type
}

// chosen reports whether ChosenBy is written, and is not false or empty.
func (k kindKeys) chosen() bool {
	field, found := schemaFields(k.keys.Type())[k.ChosenBy]
	return found && !k.keys.FieldByIndex(field.Index).FieldByName("value").IsZero()
}

// chooseKind returns the kind of a table, with the server that its url names.
// A table whose url has a problem is read as the first kind, for the sake of its other mistakes.
func (l *loader) chooseKind(f *destinationSchema) (kind kindKeys, server Server) {
	if i := slices.IndexFunc(f.kinds, kindKeys.chosen); i >= 0 {
		kind = f.kinds[i]
		if kind.Schemes != nil && f.URL.present {
			return kind, l.server(&f.serverSchema, kind.Schemes)
		}
		for key := range schemaFields(reflect.TypeFor[serverSchema]()) {
			l.forbid(cmp.Or(kind.Unused, "has no effect with "+kind.Name), f.places[key])
		}
		return kind, Server{}
	}
	if !f.URL.present {
		var others []string
		for _, other := range l.kinds {
			if other.ChosenBy != "" {
				others = append(others, other.Name)
			}
		}
		l.fail(f.URL.place, "is required, unless %s", strings.Join(others, " or "))
	}
	server = l.server(&f.serverSchema, l.schemes())
	i := slices.IndexFunc(f.kinds, func(k kindKeys) bool {
		return server.URL.URL != nil && slices.Contains(names(k.Schemes), server.URL.URL.Scheme)
	})
	return f.kinds[max(i, 0)], server
}

// forbidOtherKinds fails the keys that only other kinds take. guessed says that the url has a problem.
func (l *loader) forbidOtherKinds(f *destinationSchema, kind kindKeys, guessed bool) {
	own := schemaFields(kind.keys.Type())
	for _, other := range f.kinds {
		if guessed && other.Schemes != nil {
			continue // it may be the one that was meant
		}
		for key := range schemaFields(other.keys.Type()) {
			// pull = false, say, may stand in any table.
			if _, shared := own[key]; !shared && (key != other.ChosenBy || other.chosen()) {
				l.forbid(cmp.Or(other.Misplaced[key], kind.Unused, "is only for "+other.Name), f.places[key])
			}
		}
	}
}
