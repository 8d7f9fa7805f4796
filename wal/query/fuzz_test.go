package query

import (
	"testing"
	"time"

	"holdfast/internal/wire"
)

func FuzzTypedText(f *testing.F) {
	for _, seed := range []string{"5xx", "90m", "2027-01-02 03:04", "dead,pending", "req_0", "o0"} {
		f.Add(seed)
	}
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		for i := range new(wire.Filter).Fields() {
			var typed wire.Filter
			*typed.Fields()[i].Value = text
			if _, err := Parse(typed, now); err != nil && len(err.Error()) > 1000+4*len(text) {
				t.Errorf("a refusal of %d bytes", len(err.Error()))
			}
		}
		var s Search
		if text != "" && s.Seek(text) == nil && s.Cursor() != text {
			t.Errorf("the cursor came back as %q", s.Cursor())
		}
		if id, isDelivery, err := ParseID(text); err == nil && !isDelivery && id.N != 0 {
			t.Errorf("a request's ID is read as %v", id)
		}
	})
}
