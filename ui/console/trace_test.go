package console_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// reject sends a genuine event to github while its secret is mistyped, and leaves it mistyped.
func (s *site) reject(event *webhook.Request) (id string) {
	s.t.Helper()
	s.Reconfigure(strings.Replace(configuration(s.app), "the-source-secret", "mistyped", 1))
	status, _, err := gatewaytest.Exchange(s.IngestURL(), gatewaytest.Wire(event))
	check(s.t, err)
	page, err := s.Ops.Requests(s.t.Context(), wire.List{Filter: wire.Filter{State: wire.Rejected}})
	if err != nil || status != 401 {
		s.t.Fatal(status, err)
	}
	return page.Items[0].ID
}

func (s *site) verifyAgain(id string) (job string) {
	s.t.Helper()
	page := s.get(s.get("/requests/"+id).find(`href="(/confirm[^"]+)"`)).says("will be verified again", "Verify 1")
	return s.do("POST", "/jobs", page.hiddenFields()).location()
}

func TestVerifyAgainEndsInWhatHappened(t *testing.T) {
	for want, prepare := range map[string]func(*site){
		"1 delivered":                          func(s *site) { s.Reconfigure(configuration(s.app)) },
		"1 still rejected: signature mismatch": func(*site) {},
		"1 verified, but filtered":             func(s *site) { s.connect(`filter = "false"`) },
		"1 verified, but dead at app: HTTP 422": func(s *site) {
			s.Reconfigure(configuration(s.app))
			s.app.Answer(422)
		},
	} {
		s := loggedIn(t)
		id := s.reject(s.Event("github", nil))
		prepare(s)
		job := s.verifyAgain(id)
		if got := s.awaitJob(job).Results(); !slices.Equal(got, []string{want}) {
			t.Errorf("it ended in %q, want %q", got, want)
		}
		if page := s.get(job).says("Verify 1"); want != "1 delivered" {
			page.says(want, "Delivered 0")
		}
	}
}

func TestVerifyAgainWaitsForItsDelivery(t *testing.T) {
	for ending, want := range map[string]string{"resume": "1 delivered",
		"cancel": "1 verified before the cancel, and left pending"} {
		s := loggedIn(t)
		id := s.reject(s.Event("github", nil))
		s.Reconfigure(configuration(s.app))
		s.post("/destinations/app/pause").is(303)
		job := s.verifyAgain(id)
		s.Restart()
		s.logInAgain()
		s.Await("its reason", func() bool { return s.job(job).Reason != "" })
		s.get(job).says("Running", "Waiting for app, which is paused", "Verified 1", "Delivered 0", "On their way 1")
		s.post(map[string]string{"resume": "/destinations/app/resume", "cancel": job + "/cancel"}[ending]).is(303)
		if got := s.awaitJob(job).Results(); !slices.Equal(got, []string{want}) {
			t.Errorf("it ended in %q, want %q", got, want)
		}
	}
}

func TestRejectedRequestIsFoundByItsEventID(t *testing.T) {
	s := loggedIn(t)
	event := s.Event("github", nil)
	eventID, id := event.Headers.Get("X-GitHub-Delivery"), s.reject(event)
	if got := s.get("/find?q=" + eventID).location(); got != "/requests/"+id {
		t.Errorf("it leads to %s", got)
	}
	for _, query := range []string{"", "&state=rejected"} {
		if rows := s.get("/requests?event_id=" + eventID + query).rows(); !slices.Equal(rows, []string{id}) {
			t.Errorf("%q lists %v", query, rows)
		}
	}
	s.Reconfigure(configuration(s.app))
	if job := s.awaitJob(s.verifyAgain(id)); job.Delivered != 1 {
		t.Errorf("the rejected request claimed its event ID: %+v", job)
	}
	for _, path := range []string{"/requests", "/requests/" + id} {
		if badges := s.get(path).all(`class="badge \w+">(\w+)`); slices.Contains(badges, "Rejected") ||
			!slices.Contains(badges, "Recovered") {
			t.Errorf("%s has the badges %v", path, badges)
		}
	}
}

func TestEvictedRequestLeavesTheIndexOfEventIDs(t *testing.T) {
	s := loggedIn(t)
	for _, eventID := range []string{"first", "second"} {
		r := &event.Request{State: event.Rejected, Source: "github", EventID: eventID, ReceivedAt: s.Clock.Now()}
		check(t, s.Store.Append(r, wal.Admission{Quarantine: 400}))
	}
	for eventID, want := range map[string]int{"first": 0, "second": 1} {
		if ids, err := s.Store.RejectedByEventID(eventID); err != nil || len(ids) != want {
			t.Errorf("%s: %v, %v", eventID, ids, err)
		}
	}
}

func TestEventIDOfTwoSourcesShowsBoth(t *testing.T) {
	s := loggedIn(t)
	s.Reconfigure(configuration(s.app) + `sources.twin = { provider = "github", secret = "the-source-secret" }`)
	event := s.Event("github", nil)
	first := s.Post(event).Request.String()
	event.Path = "/in/twin"
	want := []string{s.Post(event).Request.String(), first}
	for _, path := range []string{"/find?q=", "/requests/"} {
		if rows := s.get(s.get(path + event.Headers.Get("X-GitHub-Delivery")).location()).rows(); !slices.Equal(rows,
			want) {
			t.Errorf("%s leads to %v, want %v", path, rows, want)
		}
	}
}

func TestTraceOffersOnlyWhatCanBeDone(t *testing.T) {
	s := loggedIn(t)
	dead, waiting, unrouted := s.deadLetters(1)[0], s.failing(1)[0], s.Send("spare", "{}").Request
	offers := func(id fmt.Stringer, want ...string) answer {
		t.Helper()
		page := s.get("/requests/" + id.String())
		if got := page.all(`href="/confirm[^"]+kind=(\w+)`); !slices.Equal(got, want) {
			t.Errorf("%s offers %v, want %v: %s", id, got, want, page.text())
		}
		for _, link := range page.all(`href="(/confirm[^"]+)"`) {
			s.get(link).find(`(id="start")`)
		}
		return page
	}
	offers(dead, "replay", "retry")
	offers(waiting, "retry")
	offers(unrouted, "discard").says("No replay is possible: no connection")

	s.post("/destinations/app/pause").is(303)
	s.Clock.Advance(2 * time.Hour)
	offers(waiting).says("app Paused", "app is paused", "Resume app")
	s.get("/deliveries?state=pending").says("Paused").lacks("due")
	s.get("/requests").says("app paused")
	s.get("/confirm?kind=retry&id=" + waiting.String()).says("which is paused")

	s.Reconfigure(`sources.github = { provider = "github", secret = "the-source-secret" }`)
	offers(dead, "discard")
	offers(waiting, "discard")
	s.get("/dead").says("No retry").lacks("Retry 1")
}

func TestTrySaysWhatNeverReachesTheRules(t *testing.T) {
	s := loggedIn(t)
	hook, ping := s.Event("github", nil), s.Event("github", nil)
	s.Post(hook)
	handshake := &event.Request{Request: *ping, State: event.Handshake, Source: "github", ReceivedAt: s.Clock.Now()}
	check(t, s.Store.Append(handshake, wal.Admission{}))
	ids := map[string]string{wire.Handshake: handshake.ID.String(), wire.Duplicate: s.Post(hook).Request.String()}
	ids[wire.OtherSource] = s.Send("spare", "{}").Request.String()
	ids[wire.Rejected] = s.reject(s.Event("github", nil))
	for state, id := range ids {
		s.post("/try", "connection", "main", "request", id, "transform",
			"{mark: 42}").says("It would not be sent", "42 }").lacks("would be sent")
		if tried, err := s.api().Try(t.Context(), wire.Try{Connection: "main", RequestID: id}); err != nil ||
			tried.State != state || tried.RuleState != wire.Pending {
			t.Errorf("%s: %+v, %v", state, tried, err)
		}
	}
}

func TestTryMasksSecretsAndNotPlainWords(t *testing.T) {
	s := loggedIn(t)
	s.Reconfigure(fmt.Sprintf(`
sources.github = { provider = "github", secret = "the-source-secret" }
destinations.app = { url = "%s/hooks?region=eu-west-1", headers = { X-Env = "production", X-Api-Key = "swordfish", X-Tenant = "k3Jq9xT2mPz7" } }
connections.main = { source = "github", destination = "app", filter = '.body.env == "production"', transform = '[.body[], "swordfish"]' }
`, s.app.URL))
	s.Send("github", `{"env":"production","region":"eu-west-1","tenant":"k3Jq9xT2mPz7"}`)
	page := s.get("/try?connection=main")
	filter, transform := page.find(`name="filter".*>\n([^<]*)`), page.find(`name="transform".*>\n([^<]*)`)
	result := s.post("/try", "connection", "main", "filter", filter+" and true", "transform", transform)
	result.says("It would be sent to app",
		`[ "production" , "eu-west-1" , "[masked]" , "[masked]" ]`).lacks("swordfish")
	s.post("/try", "connection", "main", "filter", filter, "transform",
		transform+" | length").is(400).says("stands for a secret")
}

func TestCurlCommandSendsTheSameRequest(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs curl on the PATH")
	}
	s := loggedIn(t)
	s.Reconfigure(`
sources.bitbucket = { provider = "bitbucket", secret = "the-source-secret" }
sources.twilio = { provider = "none", event_id = "header:I-Twilio-Idempotency-Token" }
sources.own = { provider = "none", event_id = "header:X-Message-Key", event_type = "header:X-Routing-Key" }
`)
	for _, source := range []string{"bitbucket", "twilio", "own"} {
		hook := s.Event(source, []byte(`{"note":"it's \\ $HOME"}`))
		hook.Headers.Set("X-Tab", "a\tb 100% 'c' \\n \"$d\"")
		hook.Headers.Set("-Latin", "caf\xe9")
		hook.Headers.Set("X-Plain", "naïve")
		first := s.Post(hook).Request
		command := exec.Command("sh", "-c", s.get("/requests/"+first.String()).find(`id="curl"[^>]*>([^<]*)`))
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()} // no proxy, no .curlrc
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, output)
		}
		copies, err := s.Store.Linked(first, event.ID{}, 2)
		if err != nil || len(copies) != 1 {
			t.Fatalf("%s did not arrive as a duplicate: %v", command, err)
		}
		again, err := s.Store.Load(copies[0], nil)
		check(t, err)
		for _, h := range hook.Headers {
			if got := again.Headers.Get(h.Name); got != h.Value {
				t.Errorf("%s: %s is %q, want %q", source, h.Name, got, h.Value)
			}
		}
		if !bytes.Equal(again.Body, hook.Body) {
			t.Errorf("%s: the body is %q", source, again.Body)
		}
	}
}

func TestTestEventTakesATypeAndABody(t *testing.T) {
	s := loggedIn(t)
	s.connect(`events = ["push"]`)
	form := s.get(s.get("/flow").find(`href="(/sources/github/test)"`)).says("ask for push").hiddenFields()
	form.Set("event_type", "push")
	form.Set("body", "{\r\n\"n\": 1}")
	trace := s.do("POST", "/sources/github/test", form).location()
	if second := s.do("POST", "/sources/github/test", form).location(); second != trace {
		t.Errorf("a double click made %s and %s", trace, second)
	}
	_, err := s.api().SendTest(t.Context(), "github", wire.TestEvent{EventType: "push", Body: wire.Bytes("\xff")})
	check(t, err)
	s.Await("both deliveries", func() bool { return s.Count(event.Delivered) == 2 })
	if got := slices.Sorted(slices.Values(s.app.Bodies())); !slices.Equal(got, []string{"{\n\"n\": 1}", "\xff"}) {
		t.Errorf("the application got %q", got)
	}

	s.Reconfigure(`sources.stripe = { provider = "stripe", secret = "whsec_the-source-secret" }`)
	s.post("/sources/stripe/test", "event_type", "a", "body",
		`{"type":"b"}`).is(409).says("reads the event type from the body", `{"type":"b"}`)
}
