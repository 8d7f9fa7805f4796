package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualsNameEveryCommand(t *testing.T) {
	for path, entry := range map[string]string{
		"packaging/holdfast.1": `(?m)^\.TP\n\.B[IR]? (.* )?"?NAME\b`,
		"docs/cli.md":          "(?m)^\\| [^|]*`NAME\\b",
	} {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, cmd := range rootCommand(nil).Commands() {
			if name := cmd.Name(); name != "help" &&
				!regexp.MustCompile(strings.Replace(entry, "NAME", name, 1)).Match(text) {
				t.Errorf("%s has no entry for %s", path, name)
			}
		}
	}
}
