// Package phrase words amounts and commands alike wherever a person reads them.
package phrase

import (
	"strings"

	"github.com/dustin/go-humanize"
)

// Number reads like "50,000".
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Size reads like "1.5 MiB". A shortfall is no bytes.
func Size[N int | int64](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Count reads like "1 delivery" or "1,200 requests". The plural is given where neither -s nor -ies makes it.
func Count[N int | int64](n N, noun string, plural ...string) string {
	switch {
	case n == 1:
	case len(plural) > 0:
		noun = plural[0]
	case strings.HasSuffix(noun, "y"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return Number(n) + " " + noun
}
