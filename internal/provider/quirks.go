package provider

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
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
	var escaped string
	count := 0
	for name, raw := range params(form) {
		if name == "payload" {
			escaped = raw
			count++
		}
	}
	if count != 1 {
		return m, SignatureMalformed
	}
	m.body = payload.Unescape(escaped)
	return m, ""
}

var hubSpotEscapes = strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")

func coverHubSpot(_ *webhook.Request, m message) (message, Reason) {
	if strings.Contains(m.url, "%") {
		m.url = hubSpotEscapes.Replace(m.url)
	}
	return m, ""
}

// slackFormType names a slash command.
func slackFormType(body payload.Body) string {
	if body.JSON != "" {
		return ""
	}
	return body.At("command")
}

func isDiscordEvent(body *payload.Body) bool { return gjson.Get(body.JSON, "event").Exists() }

func discordInteractionID(body payload.Body) string {
	if isDiscordEvent(&body) {
		return ""
	}
	return body.At("id")
}

// telegramType returns the top-level key that is not the update's ID.
func telegramType(body payload.Body) string {
	for key := range gjson.Parse(body.JSON).ForEach {
		if key.Str != "update_id" && key.Str != "" {
			return key.Str
		}
	}
	return ""
}
