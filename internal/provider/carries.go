package provider

import (
	"slices"
	"strings"
)

func (n names) has(header string) bool {
	return slices.ContainsFunc(n, func(name string) bool { return strings.EqualFold(name, header) })
}

// Carries reports whether the source's signature travels in the named header,
// which must then reach the destination even if it looks like a credential.
func (s *Signer) Carries(header string) bool {
	return s.source.scheme != nil && s.source.scheme.signature.has(header)
}

// NamesEvent reports whether the source reads an event's ID or type from the named header.
func (s *Signer) NamesEvent(header string) bool {
	reads := func(p place) bool { return strings.EqualFold(p.header, header) }
	return slices.ContainsFunc(s.source.eventID, reads) || slices.ContainsFunc(s.source.eventType, reads)
}

// Rewrites reports whether signing a transformed body writes the named header. The
// sender's own must be there for Sign to see, since a new signature follows its spelling.
func (s *Signer) Rewrites(header string) bool {
	if s.own == nil || !s.signsAsProvider() || s.source.scheme.readBody != nil {
		return false
	}
	format := s.source.scheme
	return format.signature.has(header) || format.timestamp.has(header) || format.id.has(header) ||
		slices.ContainsFunc(format.mirrors, func(m mirror) bool { return strings.EqualFold(m.header, header) })
}
