package provider

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func FuzzUnescape(f *testing.F) {
	for _, text := range []string{"", "%", "%4", "%4+", "%zz%41", "%%%41%2B+", "a+long+text%2C+with*,+%D0%B6%d0%b6+\xab\x2a\x2c+and+more%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.HasSuffix(text, "%+") {
			return // fasthttp leaves this one plus undecoded
		}
		if got, want := unescape(text), fasthttp.AppendUnquotedArg(nil, []byte(text)); got != string(want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	})
}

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
		if got := appendSortedFields(nil, form); string(got) != want.String() {
			t.Errorf("%q gives %q, want %q", form, got, want.String())
		}
	})
}
