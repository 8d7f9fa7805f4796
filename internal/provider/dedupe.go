package provider

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"holdfast/internal/identity"
	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// repeats says how a provider comes to send one event ID twice.
type repeats struct {
	// copies tell apart the copies that it makes of one event, for several hooks, apps or API versions.
	// Every place counts.
	copies field
	// lateCopies are the same, in a body that only a repeat is worth reading for.
	lateCopies field
	changing   identity.Paths // between retries
	exact      bool           // a retry has the very same bytes, so other content is another event

	// A resend from the provider's log has redacted in place of some strings, or lostBody in place of all.
	redacted, lostBody string
}

// repeatsOf leaves out the providers that have no known copies and no known changes.
func repeatsOf(provider string) repeats {
	switch provider {
	case "bitbucket":
		return repeats{copies: inHeader("X-Hook-UUID")}
	case "github":
		return repeats{
			copies:     inHeader("X-GitHub-Hook-ID", "X-GitHub-Hook-Installation-Target-ID"),
			lateCopies: inBody("installation.id", "action"),
		}
	case "gitlab":
		return repeats{redacted: "[REDACTED]", lostBody: `{"oversize":true}`}
	case "hubspot":
		return repeats{changing: splitPaths("*.attemptNumber")}
	case "linear":
		return repeats{copies: inBody("webhookId", "action"), changing: splitPaths("webhookTimestamp")}
	case "mailgun": // a form has the parts of its signature at the top
		return repeats{copies: inBody("event-data.severity"), changing: splitPaths("signature", "timestamp", "token")}
	case "paddle":
		return repeats{changing: splitPaths("notification_id")}
	case "pagerduty":
		return repeats{copies: inHeader("X-Webhook-Subscription")}
	case "sentry":
		return repeats{lateCopies: inBody("installation.uuid", "action")}
	case "shopify", providerTelegram:
		return repeats{exact: true}
	case "slack":
		return repeats{copies: inBody("api_app_id", "team_id")}
	case "square":
		return repeats{copies: append(inBody("merchant_id"), inHeader("Square-Subscription-Id", "Square-Version")...)}
	case "stripe":
		return repeats{copies: inBody("api_version", "account", "context"), changing: splitPaths("pending_webhooks")}
	case providerTwitch:
		return repeats{copies: inHeader("Twitch-Eventsub-Subscription-Version"), lateCopies: inBody("subscription.id")}
	case "woocommerce":
		return repeats{copies: inHeader("X-WC-Webhook-Source", "X-WC-Webhook-ID")}
	}
	return repeats{}
}

func splitPaths(paths ...string) (split identity.Paths) {
	for _, path := range paths {
		split = append(split, strings.Split(path, "."))
	}
	return split
}

// maxCuts is how many of the changing fields Marks.Bytes leaves out. A change in another costs a comparison.
const maxCuts = 6

func (v *Verifier) setRepeats(o Options) error {
	if len(v.eventID) == 0 {
		if len(o.DedupeIgnore) > 0 {
			return optionErrorf("dedupe_ignore",
				"has no effect: without an event_id, no request of this source is a duplicate")
		}
		return nil
	}
	for _, path := range o.DedupeIgnore {
		if !isBodyPath(path) || strings.HasPrefix(path, "body:") || strings.HasPrefix(path, "header:") {
			return optionErrorf("dedupe_ignore",
				`takes paths in the body, such as "sent_at" or "items.*.attempt", not %q`, path)
		}
	}
	v.repeats, v.customID = repeatsOf(v.name), o.EventID != ""
	v.changing = append(v.changing, splitPaths(o.DedupeIgnore...)...)
	for _, path := range v.changing {
		if len(v.cuts) < maxCuts && !slices.Contains(path, "*") {
			v.cuts = append(v.cuts, place{keys: path})
		}
	}
	return nil
}

// readEvent reads all that describe needs, and more if asked.
func (v *Verifier) readEvent(body *reading, req *webhook.Request, more field) {
	body.read(req, v.cuts, v.eventID, v.eventType, v.eventTime, v.copies, more)
}

// marks costs a hash of the body, and no reading beyond the one that found the ID.
func (v *Verifier) marks(req *webhook.Request, body *reading) identity.Marks {
	copies := v.digestPlaces(v.copies, req, body)
	if v.oneTimeTokens && v.eventID[0].path == mailgunIDPath {
		copies = identity.Mix(copies, v.mailgunDay(req, body))
	}
	return identity.Marks{
		Type:  uint32(identity.Texts(body.find(v.eventType, req))),
		Copy:  uint32(copies),
		Bytes: identity.Mix(v.digestBytes(req, body), v.digestNamesInBody(body)),
	}
}

func (v *Verifier) digestPlaces(f field, req *webhook.Request, body *reading) (digest uint64) {
	for i := range f {
		digest = identity.Mix(digest, identity.Texts(body.find(f[i:i+1], req)))
	}
	return digest
}

// HookDigest is of the headers that name the hook or subscription which a request comes from, if the provider has any.
func (v *Verifier) HookDigest(headers webhook.Headers) (digest uint64) {
	for _, p := range v.copies {
		if p.header != "" {
			digest = identity.Mix(digest, identity.Texts(headers.Get(p.header)))
		}
	}
	return digest
}

// digestNamesInBody keeps the type and the copy in a digest, even if dedupe_ignore covers them.
func (v *Verifier) digestNamesInBody(body *reading) uint64 {
	if len(v.changing) == 0 {
		return 0
	}
	var noHeaders webhook.Request
	return identity.Mix(v.digestPlaces(v.eventType, &noHeaders, body), v.digestPlaces(v.copies, &noHeaders, body))
}

func (v *Verifier) digestBytes(req *webhook.Request, body *reading) uint64 {
	if len(req.Body) == 0 {
		stored := webhook.Request{Query: req.Query}
		v.RemoveCredential(&stored)
		return xxhash.Sum64String(stored.Query)
	}
	text := body.JSON
	if text == "" || len(body.Fields) > 1 { // not read, or not all in the JSON
		return xxhash.Sum64(req.Body)
	}
	cuts := body.found[:len(v.cuts)] // readEvent has put them first
	slices.SortFunc(cuts, func(a, b payload.Found) int { return a.Start - b.Start })
	var digest uint64
	from := 0
	for _, cut := range cuts {
		if cut.Start > from {
			digest = identity.Mix(digest, xxhash.Sum64String(text[from:cut.Start]))
		}
		from = max(from, cut.End)
	}
	return digest ^ xxhash.Sum64String(text[from:])
}

// Relate implements identity.Judge.
func (v *Verifier) Relate(earlier, later identity.Marks) identity.Relation {
	sameBody := earlier.SameBody(later)
	switch {
	// Headers are not signed, so none makes another event of the same body. But an
	// ID of the user's choosing may name an order, which has several events.
	case sameBody && v.customID && earlier.Type != later.Type:
		return identity.Conflict
	case sameBody:
		return identity.Same
	case v.exact || earlier.Type != later.Type || earlier.Copy != later.Copy:
		return identity.Distinct
	}
	return identity.Conflict
}

// Content implements identity.Judge.
func (v *Verifier) Content(req *webhook.Request) uint64 { return v.readWhole(req).Content }

// wholeEvent is a request as a comparison reads it.
type wholeEvent struct {
	identity.Marks
	content  *identity.Content
	lateCopy uint64
}

func (v *Verifier) readWhole(req *webhook.Request) wholeEvent {
	var body reading
	v.readEvent(&body, req, v.lateCopies)
	e := wholeEvent{v.marks(req, &body), identity.Read(req, v.changing), v.digestPlaces(v.lateCopies, req, &body)}
	e.Content = identity.Mix(e.content.Digest(), identity.Mix(v.digestNamesInBody(&body), e.lateCopy))
	return e
}

// Compare implements identity.Judge.
func (v *Verifier) Compare(earlier, later *webhook.Request) identity.Comparison {
	a, b := v.readWhole(earlier), v.readWhole(later)
	if len(later.Body) > 0 && bytes.Equal(earlier.Body, later.Body) { // whatever encoding the headers declare
		b.Bytes = a.Bytes
	}
	switch relation := v.Relate(a.Marks, b.Marks); {
	case relation != identity.Conflict:
		return identity.Comparison{Relation: relation}
	case a.SameBody(b.Marks):
		return identity.Comparison{Relation: identity.Conflict, Differences: []string{"the event type"}}
	case a.lateCopy != b.lateCopy:
		return identity.Comparison{Relation: identity.Distinct}
	}
	differences := a.content.Differences(b.content, v.redacted)
	if len(differences) == 0 || v.lostBody != "" && asString(later.Body) == v.lostBody {
		return identity.Comparison{Relation: identity.Same}
	}
	return identity.Comparison{Relation: identity.Conflict, Differences: differences}
}
