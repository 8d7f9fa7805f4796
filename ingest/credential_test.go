package ingest

import (
	"strings"
	"testing"
)

func TestProxysRepeatOfAShortTokenIsNotStored(t *testing.T) {
	g := start(t, strings.Replace(tokenSource, secret, "k9z", 1))
	for token, status := range map[string]int{"k9z": 200, "bad": 401} {
		answer := g.do(post("/in/token", "{}", "X-Token: "+token, "X-Repeat: "+token, "X-Chance: "+token+"1"))
		equal(t, "status", answer.status, status)
		stored := g.stored(answer).Headers
		equal(t, "the repeat", stored.Get("X-Repeat"), "")
		equal(t, "a longer value", stored.Get("X-Chance"), token+"1")
	}
}
