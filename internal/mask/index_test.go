package mask

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Two letters make secrets that overlap, and that start with one another.
func TestIndexEqualsTryingEachSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "ab"[random.IntN(2)]
		}
		return string(letters)
	}
	for range 500 {
		var x index
		for range random.IntN(60) {
			x = append(x, word(shortest+random.IntN(4)))
		}
		x = x.sorted()
		text := word(random.IntN(30))
		want := slices.DeleteFunc(slices.Clone(x), func(secret string) bool { return !strings.Contains(text, secret) })
		if got := x.in(text); !slices.Equal(got, want) {
			t.Fatalf("%v in %s: got %v, want %v", x, text, got, want)
		}
		start := word(shortest)
		if x.anyStartsWith(start) != slices.ContainsFunc(x,
			func(s string) bool { return strings.HasPrefix(s, start) }) {
			t.Fatalf("%v and %s", x, start)
		}
	}
}
