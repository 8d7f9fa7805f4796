package config

import (
	"strings"
	"testing"
)

func TestPlaceholdersAreNoSecrets(t *testing.T) {
	source := func(secret string) string {
		return "[sources.s]\nprovider = 'github'\nsecret = '" + secret + "'\n"
	}
	for _, secret := range []string{
		"$CANARY", "$canary", " $canary ", "$$canary", "${canary}", "${canary", "${canary:-}", "$(cat canary)",
		"`cat canary`", "$env:canary", "%canary%",
		"{{ canary }}", "${{ secrets.canary }}", "<%= canary %>", "#{canary}", "{env.canary}", "<your canary>",
		"user:${canary}", "whsec_{{ .canary }}",
	} {
		_, err := Parse([]byte(source(secret)), "holdfast.toml", AllKinds)
		if err == nil || !strings.Contains(err.Error(), "file:PATH") ||
			strings.Contains(strings.ToLower(err.Error()), "canary") {
			t.Errorf("%s gave %v", secret, err)
		}
		t.Setenv("REAL", secret)
		if got := mustLoad(t, t.TempDir(), source("env:REAL")).Sources["s"].Secrets[0]; got != secret {
			t.Errorf("%s from the environment is %s", secret, got)
		}
	}
	for _, secret := range []string{"$2b$12$abc", "pa$word", "$x9!k", "100%", "%a b%", "{a}", "a<b>", "x${!}"} {
		mustLoad(t, t.TempDir(), source(secret))
	}
}
