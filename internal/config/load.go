package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Find returns the configuration file to use: flag, else $HOLDFAST_CONFIG, else
// ./holdfast.toml, else /etc/holdfast/config.toml. A named file must exist.
func Find(flag string) (path string, found bool, err error) {
	return find(flag, "holdfast.toml", "/etc/holdfast/config.toml")
}

func find(flag string, usualPaths ...string) (path string, found bool, err error) {
	if named := cmp.Or(flag, os.Getenv("HOLDFAST_CONFIG")); named != "" {
		if _, err := os.Stat(named); err != nil {
			if flag == "" {
				return "", false, fmt.Errorf("HOLDFAST_CONFIG: %w", readError(named, err))
			}
			return "", false, readError(named, err)
		}
		return named, true, nil
	}
	for _, path := range usualPaths {
		// A file that is there but out of reach must not pass for no file.
		if _, err := os.Lstat(path); err == nil {
			return path, true, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", false, readError(path, err)
		}
	}
	return "", false, nil
}

// Load reads and validates a file. What is wrong inside it comes as an *Error.
func Load(path string, kinds []Kind) (*Config, error) {
	l, err := open(path)
	if err != nil {
		return nil, err
	}
	// A reload that met a file cut short by a failed write would drop every source.
	if len(l.values) == 0 {
		l.fail(place{}, "the file has no settings; holdfast init writes one to start from")
	}
	return l.resolveAll(kinds)
}

// Parse validates text that stands, or would stand, at path. Unlike Load, it takes empty text for the defaults.
func Parse(text []byte, path string, kinds []Kind) (*Config, error) {
	l, err := parse(text, path)
	if err != nil {
		return nil, err
	}
	return l.resolveAll(kinds)
}

// LoadAdmin reads what a command needs to reach a running server: File, DataDir
// and Admin. It needs no secret but admin.token, leaves the certificate without
// its private key, and overlooks mistakes in other settings.
func LoadAdmin(path string) (*Config, error) {
	l, err := open(path)
	if err != nil {
		return nil, err
	}
	f := l.bindOnly("data_dir", "admin", "public_url")
	if f.Admin.TLS.ACME.value {
		l.config.PublicURL = l.publicURL(f.PublicURL)
	}
	l.dataDir(f)
	l.admin(&f.Admin)
	return l.finish()
}

// LoadSource reads what it takes to sign or verify one source's requests: File,
// Listen, PublicURL, TLS (without its private key) and Sources[name], which has
// no connections and whose Pull, if it has one, is empty.
func LoadSource(path, name string) (*Config, error) {
	l, err := open(path)
	if err != nil {
		return nil, err
	}
	sources, _ := l.values["sources"].(map[string]any)
	if name == AlertSource {
		return nil, fmt.Errorf("the source %q carries Holdfast's own alerts and takes no requests", name)
	} else if sources[name] == nil {
		return nil, fmt.Errorf("%s has no source %q; %s", path, name, suggest(name, sortedKeys(sources)))
	}
	l.values["sources"] = map[string]any{name: sources[name]}
	f := l.bindOnly("listen", "public_url", "tls", "sources")
	l.ingestListener(f)
	l.config.Sources = map[string]*Source{name: l.source(name, f.Sources[name])}
	return l.finish()
}

// loader turns a document into a Config. It goes on after a problem, with
// whatever value it has, and finish then discards the result.
type loader struct {
	document
	config      *Config
	kinds       []Kind
	name        string            // of the file, as the user gave it
	dir         string            // where relative paths start
	serving     bool              // false for commands, which lack the server's private keys
	tokenOwners map[string]string // bearer token to the key that set it
	pathOwners  map[string]string // URL path to the source on it
	problems    []Problem
	blamed      map[string]bool // by key
}

func open(path string) (*loader, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parse(text, path)
}

func parse(text []byte, path string) (*loader, error) {
	doc, problem := parseDocument(text)
	if problem != nil {
		return nil, &Error{File: path, Problems: []Problem{*problem}}
	}
	return newLoader(doc, path)
}

func newLoader(doc document, path string) (*loader, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	l := &loader{
		document: doc, config: &Config{}, name: path, dir: absolute,
		tokenOwners: map[string]string{}, pathOwners: map[string]string{}, blamed: map[string]bool{},
	}
	if path != "" {
		l.config.File, l.dir = absolute, filepath.Dir(absolute)
	}
	return l, nil
}

func (l *loader) bindOnly(keys ...string) *fileSchema {
	wanted := map[string]any{}
	for _, key := range keys {
		wanted[key] = l.values[key]
	}
	var f fileSchema
	l.bind(reflect.ValueOf(&f).Elem(), wanted, place{}, l.lines)
	return &f
}

func (l *loader) resolveAll(kinds []Kind) (*Config, error) {
	l.serving, l.kinds = true, kinds
	f, c := l.bindOnly(sortedKeys(l.values)...), l.config
	l.dataDir(f)
	l.ingestListener(f)
	l.admin(&f.Admin)
	l.general(f)

	c.Sources = map[string]*Source{AlertSource: alertSource()}
	for _, name := range sortedKeys(f.Sources) {
		if name == AlertSource {
			l.fail(f.Sources[name].place,
				"this name is reserved for Holdfast's own alerts, which a connection can use as its source")
			continue
		}
		c.Sources[name] = l.source(name, f.Sources[name])
	}
	l.checkPublicURLIsBase(f.PublicURL.place)
	c.Destinations = map[string]*Destination{}
	for _, name := range sortedKeys(f.Destinations) {
		c.Destinations[name] = l.destination(name, f.Destinations[name])
	}
	c.Connections = map[string]*Connection{}
	for _, name := range sortedKeys(f.Connections) {
		c.Connections[name] = l.connection(name, f)
	}
	return l.finish()
}

func (l *loader) finish() (*Config, error) {
	if len(l.problems) == 0 {
		return l.config, nil
	}
	slices.SortFunc(l.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Key, b.Key))
	})
	return nil, &Error{File: l.name, Problems: l.problems}
}

const (
	nameCharacters = alphanumeric + "-_"
	maxNameLength  = 64
)

// checkName keeps names safe as URL segments, metric labels and storage keys.
// It comes last for a table, since a table's problem hides those of its keys.
func (l *loader) checkName(at place, name string) {
	if !madeOf(name, nameCharacters) || len(name) > maxNameLength {
		l.fail(at, "a name is 1 to %d letters (a to z), digits, hyphens and underscores", maxNameLength)
	}
}
