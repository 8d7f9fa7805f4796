package config

import (
	"crypto/tls"
	"slices"
	"strings"
	"syscall"
)

// Partial is as much of a configuration as a shell can load. It is for looking at, never for serving:
// a setting is sound only if Lacks says nothing of it, and a listener's certificate may be blank.
type Partial struct {
	*Config
	Mistakes []Problem // that would stop the server too
	Unread   []Problem // variables and files that the service may have, and this process has not
}

// LoadPartial fails only for a file that cannot be read, or is not TOML.
func LoadPartial(path string, kinds []Kind) (*Partial, error) {
	l, err := open(path)
	if err != nil {
		return nil, err
	}
	_, _ = l.resolveAll(kinds) // its problems are sorted out below
	p := &Partial{Config: l.config}
	for _, problem := range l.problems {
		if strings.HasSuffix(problem.Message, " is not set") ||
			strings.HasSuffix(problem.Message, ": "+syscall.EACCES.Error()) {
			p.Unread = append(p.Unread, problem)
		} else {
			p.Mistakes = append(p.Mistakes, problem)
		}
	}
	// How a connection is signed is not judged until its destination's url can be loaded.
	for name, c := range p.Connections {
		if d := p.Destinations[c.Destination]; d != nil && d.lacksURL() {
			key := "connections." + name + ".destination"
			p.Mistakes = slices.DeleteFunc(p.Mistakes, func(m Problem) bool { return m.Key == key })
		}
	}
	// A listener speaks TLS whether or not its key could be read here.
	f := l.bindOnly("tls", "admin")
	if f.TLS.CertFile.present && !p.TLS.Enabled() {
		p.TLS.Certificate = &tls.Certificate{}
	}
	if f.Admin.TLS.CertFile.present && !p.Admin.TLS.Enabled() {
		p.Admin.TLS.Certificate = &tls.Certificate{}
	}
	return p, nil
}

// Lacks returns the first of keys that could not be loaded, or "".
func (p *Partial) Lacks(keys ...string) string {
	problems := slices.Concat(p.Mistakes, p.Unread)
	for _, key := range keys {
		covers := func(problem Problem) bool { return strings.HasPrefix(key+".", problem.Key+".") }
		if slices.ContainsFunc(problems, covers) {
			return key
		}
	}
	return ""
}
