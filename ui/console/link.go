package console

import (
	"net/url"
	"slices"

	"holdfast/internal/wire"
)

// link adds parameters, given as name and value in turn, to a path. It leaves out empty ones.
func link(path string, pairs ...string) string { return filtered(path, wire.Filter{}, pairs...) }

// filtered is link, starting from a filter's parameters.
func filtered(path string, f wire.Filter, pairs ...string) string {
	values := f.Values()
	for pair := range slices.Chunk(pairs, 2) {
		if values.Del(pair[0]); pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: values.Encode()}).String()
}

type field struct{ Name, Value string }

func setFields(f wire.Filter) (set []field) {
	for _, each := range f.Fields() {
		if *each.Value != "" {
			set = append(set, field{each.Name, *each.Value})
		}
	}
	return set
}
