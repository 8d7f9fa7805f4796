package mask

import (
	"maps"
	"slices"
	"strings"
)

// index is secrets in sorted order, none below the shortest length. Searching it
// costs about the same for thousands of destinations as for one.
type index []string

func (x index) sorted() index {
	slices.Sort(x)
	return slices.Compact(x)
}

// in returns the secrets that occur in text.
func (x index) in(text string) []string {
	found := map[string]bool{}
	for start := range len(text) {
		// A secret that rest starts with sorts at or before it. So the nearest one
		// is either such a secret, or shows how much of rest could still match another.
		for rest := text[start:]; len(rest) >= shortest; {
			i, exact := slices.BinarySearch(x, rest)
			if !exact {
				i--
			}
			if i < 0 {
				break
			}
			shared := 0
			for shared < min(len(rest), len(x[i])) && rest[shared] == x[i][shared] {
				shared++
			}
			if shared == len(x[i]) {
				found[x[i]] = true
				shared--
			}
			rest = rest[:shared]
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (x index) anyStartsWith(text string) bool {
	i, _ := slices.BinarySearch(x, text)
	return i < len(x) && strings.HasPrefix(x[i], text)
}
