package provider

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func FuzzSortedFields(f *testing.F) {
	f.Add("b=2&b=1&b=2&Empty=&To=%2B1555&MessagingServiceSid=1&MessageSid=2&Message=3&%4d=4&M%00=5&M=6&=7")
	f.Fuzz(func(t *testing.T, form string) {
		fields, err := url.ParseQuery(form)
		if err != nil {
			return
		}
		var want strings.Builder
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			slices.Sort(fields[name])
			for _, value := range slices.Compact(fields[name]) {
				want.WriteString(name + value)
			}
		}
		var got strings.Builder
		if parseTemplate("{body}").write(&got, &message{fields: sortedFields(form)}); got.String() != want.String() {
			t.Errorf("%q gives %q, want %q", form, got.String(), want.String())
		}
	})
}
