package provider

import (
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
)

// coverGitea finds the JSON, which is what Gitea signs even when it sends a form or a query.
func coverGitea(req *webhook.Request, m message) (message, Reason) {
	form := m.body
	switch {
	case req.Method == http.MethodGet && m.body == "":
		form = req.Query
	case !isForm(req):
		return m, ""
	case strings.Contains(form, "&"): // a further field would be unsigned
		return m, SignatureMalformed
	}
	var payload string
	count := 0
	for name, raw := range params(form) {
		if name == "payload" {
			payload = raw
			count++
		}
	}
	if count != 1 {
		return m, SignatureMalformed
	}
	m.body = unescape(payload)
	return m, ""
}

var hubSpotEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
		"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")
})

func coverHubSpot(_ *webhook.Request, m message) (message, Reason) {
	if strings.Contains(m.url, "%") {
		m.url = hubSpotEscapes().Replace(m.url)
	}
	return m, ""
}

// slackFormType names a slash command or an interaction.
func slackFormType(req *webhook.Request) string {
	if looksLikeJSON(req.Body) || !isForm(req) {
		return ""
	}
	form := asString(req.Body)
	if command := param(form, "command"); command != "" {
		return command
	}
	return jsonText(asBytes(param(form, "payload")), "type")
}

func discordInteractionID(req *webhook.Request) string {
	if jsonValue(req.Body, "event").Exists() {
		return ""
	}
	return jsonText(req.Body, "id")
}

// telegramType returns the top-level key that is not the update's ID.
func telegramType(req *webhook.Request) string {
	var name string
	if looksLikeJSON(req.Body) {
		gjson.Parse(asString(req.Body)).ForEach(func(k, _ gjson.Result) bool {
			if k.Str != "update_id" {
				name = k.Str
			}
			return name == ""
		})
	}
	return name
}
