package ingest

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

func pullSource(name string) string {
	return fmt.Sprintf("[sources.%s]\nprovider = '%[1]s'\nsecret = '%s'\nmax_body = '10KB'\npull = { url = 'https://edge.test/pull/home', token = 'a-long-enough-token' }\n", name, secret)
}

func TestRelay(t *testing.T) {
	g := start(t, pullSource("hubspot")+pullSource("telegram"))
	relay := func(source string, in Relayed) Result { return must(g.Relay(source, []Relayed{in}))[0] }
	equal(t, "its URL", g.do(post("/in/hubspot", "{}")).status, 404)

	// HubSpot signs the time and the public URL.
	first := g.time.Now().Add(-time.Hour)
	edge := must(provider.New(provider.Options{Provider: "hubspot", Secrets: []string{secret}, PublicURL: "https://edge.test"}))
	in := Relayed{Request: *must(edge.Sample("/in/crm", nil, "", first)), FirstArrival: first, PublicURL: "https://edge.test", DeliveryID: "dlv_1"}

	forged := in
	forged.Request.Body = []byte("[]")
	rejected := relay("hubspot", forged)
	equal(t, "changed body", rejected.Reason, provider.SignatureMismatch)
	survivor := must(wal.Open(wal.Options{Dir: "data", FS: g.disk.PowerCut(nil).FS()}))
	defer survivor.Close()
	equal(t, "it after a power cut", must(survivor.Request(rejected.ID)).State, event.Rejected)

	result := relay("hubspot", in)
	r := must(g.store.Request(result.ID))
	equal(t, "outcome", result.Outcome, Accepted)
	equal(t, "origin", fmt.Sprint(r.FirstArrival.Equal(first), r.PublicURL), fmt.Sprint(true, in.PublicURL))
	equal(t, "the same delivery", relay("hubspot", in).Outcome, Duplicate)
	equal(t, "reported", g.lastReport().Outcome, Duplicate)

	bare := Relayed{Request: webhook.Request{Method: "POST", Path: "/in/bot", Body: []byte(`{"update_id":7}`)}, FirstArrival: first}
	equal(t, "no credential", relay("telegram", bare).Outcome, Rejected)
	bare.CredentialRemoved = true
	r = must(g.store.Request(relay("telegram", bare).ID))
	equal(t, "the edge's verdict", fmt.Sprint(r.State, r.EventID, r.CredentialRemoved), fmt.Sprint(event.Accepted, "7", true))
	bare.Request.Body = make([]byte, 10_001)
	equal(t, "over max_body", relay("telegram", bare).Reason, BodyTooLarge)

	_, err := g.Relay("gone", []Relayed{in})
	equal(t, "unknown source", errors.Is(err, errNoSource), true)
}

func TestEmit(t *testing.T) {
	g := start(t, githubSource)
	for range 2 {
		equal(t, "Emit", g.Emit("disk.low", []byte(`{"type":"disk.low"}`)), nil)
	}
	equal(t, "accepted", g.store.SourceTotals(config.AlertSource).Accepted, 2)
	equal(t, "unrouted", g.store.SourceTotals(config.AlertSource).Unrouted, 0)

	g.configure("[destinations.ntfy]\nurl = 'http://127.0.0.1:1/'\n[connections.alerts]\nsource = 'holdfast'\ndestination = 'ntfy'\nevents = ['disk.*']\n")
	equal(t, "Emit", errors.Join(g.Emit("disk.low", []byte("{}")), g.Emit("heartbeat", []byte("{}"))), nil)
	equal(t, "queued", g.store.DestinationTotals("ntfy").Queued, 1)
	equal(t, "filtered", g.store.DestinationTotals("ntfy").Filtered, 1)
}

func TestRecover(t *testing.T) {
	toml := func(key string) string {
		return fmt.Sprintf("[sources.stripe]\nprovider = 'stripe'\nsecret = 'whsec_%s'\n[sources.token]\nprovider = 'token'\nsecret = '%[1]s'\n", key)
	}
	g := start(t, toml("mistyped"))
	arrived := g.time.Now()
	stripe := wire(must(must(provider.New(provider.Options{Provider: "stripe", Secrets: []string{"whsec_right"}})).Sample("/in/stripe", nil, "", arrived)))
	first, again := g.stored(g.do(stripe)).ID, g.stored(g.do(stripe)).ID
	token := g.stored(g.do(post("/in/token", "{}", "Authorization: Bearer right"))).ID
	forged := g.stored(g.do(post("/in/token", "{}", "Authorization: Bearer guess"))).ID
	note := g.stored(g.do(head("OPTIONS", "/in/token", "Authorization: Bearer right"))).ID
	equal(t, "before the fix", must(g.Recover(first)), Result{Outcome: Rejected, Reason: provider.SignatureMismatch})

	g.time.Advance(time.Hour)
	g.configure(toml("right"))
	var stored atomic.Int32
	together(10, func(int) {
		if !must(g.Recover(first)).AlreadyRecovered {
			stored.Add(1)
		}
	})
	equal(t, "recoveries", stored.Load(), 1)
	r := must(g.store.Load(must(g.Recover(first)).ID, nil))
	equal(t, "state", r.State, event.Accepted)
	equal(t, "link", r.RecoveredFrom, first)
	equal(t, "first arrival", r.FirstArrival.Equal(arrived), true)
	equal(t, "body", string(r.Body), string(must(g.store.Load(first, nil)).Body))

	equal(t, "the provider's retry", must(g.Recover(again)).Outcome, Duplicate)
	equal(t, "token", must(g.Recover(token)).Outcome, Accepted)
	equal(t, "forged token", must(g.Recover(forged)).Outcome, Rejected)
	equal(t, "note", must(g.Recover(note)), Result{Outcome: Rejected, Reason: MethodNotAllowed})
	equal(t, "rejected, none added", g.store.SourceTotals("stripe").Rejected+g.store.SourceTotals("token").Rejected, 5)
	_, err := g.Recover(r.ID)
	equal(t, "an accepted request", errors.Is(err, errNotRejected), true)
}

func TestRecoverChecksTheSender(t *testing.T) {
	const allowed = githubSource + "allow_from = ['192.0.2.1']\n"
	g := start(t, allowed)
	genuine := g.stored(g.do(signedEvent(secret, "1", "{}", "X-Forwarded-For: 192.0.2.1"))).ID
	unsigned := g.stored(g.do(signedEvent("wrong", "2", "{}", "X-Forwarded-For: 192.0.2.1"))).ID
	stranger := g.stored(g.do(signedEvent(secret, "3", "{}", "X-Forwarded-For: 192.0.2.2"))).ID
	equal(t, "before the fix", must(g.Recover(genuine)).Reason, SenderNotAllowed)

	g.configure("trusted_proxies = ['127.0.0.1']\n" + allowed)
	equal(t, "sender", must(g.store.Request(must(g.Recover(genuine)).ID)).Sender, "192.0.2.1")
	equal(t, "unsigned", must(g.Recover(unsigned)).Reason, provider.SignatureMismatch)
	equal(t, "stranger", must(g.Recover(stranger)).Reason, SenderNotAllowed)
}
