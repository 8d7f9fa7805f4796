package webhook

import (
	"slices"
	"strings"
)

// Header is one header line, with the name spelled as the sender spelled it.
type Header struct {
	Name  string
	Value string
}

// Is reports whether the header has the given name, in any case.
func (h Header) Is(name string) bool {
	return len(h.Name) == len(name) && strings.EqualFold(h.Name, name)
}

// Headers keeps the order, case and repeats of header lines.
type Headers []Header

// Lookup returns the first value under name.
func (hs Headers) Lookup(name string) (string, bool) {
	for _, h := range hs {
		if h.Is(name) {
			return h.Value, true
		}
	}
	return "", false
}

// Get returns the first value under name, or "".
func (hs Headers) Get(name string) string {
	value, _ := hs.Lookup(name)
	return value
}

// Delete removes every line under name, in place.
func (hs *Headers) Delete(name string) {
	*hs = slices.DeleteFunc(*hs, func(h Header) bool { return h.Is(name) })
}

// Set leaves one line under name, in place. An existing line keeps its position and spelling.
func (hs *Headers) Set(name, value string) {
	first := slices.IndexFunc(*hs, func(h Header) bool { return h.Is(name) })
	if first < 0 {
		*hs = append(*hs, Header{name, value})
		return
	}
	(*hs)[first].Value = value
	rest := (*hs)[first+1:]
	rest.Delete(name)
	*hs = (*hs)[:first+1+len(rest)]
}

// DeleteDigests removes the headers that hold a hash of the body, for when that has changed.
func (hs *Headers) DeleteDigests() {
	for _, name := range [...]string{"Content-MD5", "Content-Digest", "Repr-Digest", "Digest"} {
		hs.Delete(name)
	}
}
