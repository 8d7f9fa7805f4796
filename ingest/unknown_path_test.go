package ingest

import (
	"strings"
	"testing"
	"time"
)

func TestA404LogsItsPathWithoutSecrets(t *testing.T) {
	g := start(t, githubSource+"[sources.door]\nprovider = 'none'\npath = '/hooks/plumtreeowl'\n")
	for sent, logged := range map[string]string{
		"/in/githb?token=unheard-of":               "/in/githb",
		"http://h/webhooks/github":                 "/webhooks/github",
		"/in/github&token=unheard-of":              "/in/github…",
		"/in/github%3Ftoken=unheard-of":            "/in/github…",
		"/in/\xff\u202e":                           "/in/…",
		"/in/github/" + secret:                     "/in/github/[masked]",
		"/in/github/" + secret[1:]:                 "/in/github/[masked]",
		"/hook/plumtreeowl":                        "/hook/[masked]",
		"/hooks/PlumtReeowl/x":                     "/hooks/[masked]/x",
		"/hooks/plumtteeowl":                       "/hooks/[masked]",
		"/in/4f9c1b7e22d04a6b":                     "/in/[masked]",
		"/in/0b0e6c1e-5a7d-4c3b-9f1e-abcdefabcdef": "/in/[masked]",
		strings.Repeat("/abc", 500):                strings.Repeat("/abc", 32) + "…",
	} {
		g.time.Advance(time.Minute) // for the log's rate limit
		equal(t, sent, g.do(post(sent, "{}")).status, 404)
		log := g.logText()
		equal(t, sent, strings.TrimSpace(log[strings.LastIndex(log, " path=")+1:]), "path="+logged)
	}
}
