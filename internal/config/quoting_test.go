package config

import (
	"strings"
	"testing"

	"holdfast/internal/route"
)

func TestMisquotedExpressions(t *testing.T) {
	const start = "sources.s = {provider = 'github', secret = 'x'}\ndestinations.d.url = 'https://example.com'\n"
	layouts := [][2]string{
		{"[connections.c]\nsource = 's'\ndestination = 'd'\n  ", "\n"},
		{"\n\n[connections]\nc = { source = 's', destination = \"d\", ", " }\n"},
	}
	for _, key := range []string{"filter", "transform", "order_by"} {
		for i, layout := range layouts {
			parse := func(setting string) error {
				_, err := Parse([]byte(start+layout[0]+setting+layout[1]), "holdfast.toml", AllKinds)
				return err
			}
			if err := parse(route.Example(key)); err != nil {
				t.Errorf("the example fails: %v", err)
			}
			for value, want := range map[string]string{
				`".body.a == "canary""`:                    "a double quote inside",
				`"{"a": "canary", b: .body.b}"`:            "a double quote inside",
				`".body.é + " " + "it’s canary""`:          "a double quote inside",
				`".body.a == "#canary""`:                   "cut the expression short",
				`'.body.a == 'canary''`:                    "a single quote inside",
				`'.body.a == "canary's"'`:                  "apostrophe",
				`".body.a == 'canary'"`:                    "jq strings take double quotes",
				`“.body.a == "canary"”`:                    "curly quotes",
				`‘.body.a == “canary”’`:                    "curly quotes",
				`'.body.a == “canary”'`:                    "curly quotes",
				`'.body.a == ‘canary’'`:                    "curly quotes",
				`'.body.a == "canary”'`:                    "curly quotes",
				`'.body.a == "x” and .body.b == "canary”'`: "curly quotes",
				`'.body.a == \"canary\"'`:                  "no backslash",
				"'.body.a ==\u00a0\"canary\"'":             "no-break",
				`.body.a == "canary"`:                      "goes in single quotes",
				"'''\n.body.a\n  == 'canary'\n'''":         "line 2, character 6",
			} {
				if i > 0 && strings.Contains(value, "#") {
					continue // the comment swallows the table's end
				}
				err := parse(key + " = " + value)
				if err == nil {
					t.Fatalf("%s = %s passes", key, value)
				}
				got := err.Error()
				if !strings.HasPrefix(got, "holdfast.toml:6: ") || !strings.Contains(got, want) ||
					!strings.Contains(got, route.Example(key)) || strings.Contains(got, "canary") {
					t.Errorf("%s = %s in layout %d gave %s", key, value, i, got)
				}
			}
		}
	}
}
