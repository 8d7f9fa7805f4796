package provider

import (
	"slices"
	"strings"
)

// Carries reports whether the source's signature travels in the named header,
// which must then reach the destination even if it looks like a credential.
func (s *Signer) Carries(header string) bool {
	format := s.source.scheme
	return format != nil && slices.ContainsFunc(format.signature, func(name string) bool { return strings.EqualFold(name, header) })
}
