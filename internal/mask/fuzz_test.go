package mask

import (
	"strings"
	"testing"
)

func FuzzQuery(f *testing.F) {
	f.Add("a=1&%74oken=%zz&&sig", "/path")
	f.Fuzz(func(t *testing.T, query, path string) {
		const canary = "9f3c1d7e5b"
		if strings.Contains(query+path, canary) {
			t.Skip()
		}
		if got := new(Secrets).Header("Location", path+"?"+query+"&token="+canary); strings.Contains(got, canary) {
			t.Error(got)
		}
	})
}
