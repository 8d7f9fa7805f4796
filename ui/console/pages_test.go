package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

func TestEmptyInstallSaysWhatToDo(t *testing.T) {
	s := loggedIn(t)
	for _, path := range pages() {
		s.get(path).is(200)
	}
	s.get("/").says(s.IngestURL()+"/in/github", "Send to github")
	s.get(s.post("/sources/github/test").location()).is(200).says("The test event was answered with 200",
		"Verified and stored")
	s.get("/").says("Traffic in the last hour")
}

func TestBusyPagesAreUnder150KBAndTheirLinksWork(t *testing.T) {
	s := loggedIn(t)
	id := s.deadLetters(60)[0]
	job := s.post("/jobs", "kind", "discard", "id", id.String()).location()
	followed := map[string]bool{}
	for _, path := range append(pages(), job, "/requests/"+id.String(), "/confirm?kind=retry&state=dead") {
		page := s.get(path).is(200)
		total := len(page.body)
		for _, asset := range slices.Compact(page.all(`"(/assets/[^"]+)"`)) {
			total += len(s.get(asset).is(200).body)
		}
		if t.Logf("%s: %d bytes", path, total); total >= 150_000 {
			t.Errorf("%s is too large", path)
		}
		for _, link := range page.all(`<a [^>]*href="(/[^"]*)`) {
			if !followed[link] {
				followed[link] = true
				s.get(link).is(200)
			}
		}
	}
}

func TestOverviewNamesEachTrouble(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(2)
	s.Send("spare", "{}")
	forged := s.Event("github", []byte("{}"))
	forged.Body = []byte("{}\n")
	_, _, err := gatewaytest.Exchange(s.IngestURL(), gatewaytest.Wire(forged))
	check(t, err)
	s.app.Answer(503)
	for range 5 {
		s.AwaitAttempt(s.Send("github", ""), 1)
	}
	overview := s.get("/").says(
		"app has been down for", "5 deliveries are waiting", "2 dead letters for app", "HTTP 422",
		"1 request to spare went nowhere", "github rejected 1 request")
	s.get(overview.find(`href="([^"]+)">Diagnose`)).says("Rejected: signature mismatch", "newline")

	s.get(s.post("/destinations/app/pause", "back", "/").location()).says("app was paused", "Resume")
	s.post("/destinations/app/resume").is(303)
	s.get("/activity").says("Resumed app", "Paused app")
}

func TestOverviewTellsOfSilenceAndChartsTraffic(t *testing.T) {
	s := loggedIn(t)
	s.Reconfigure(strings.Replace(configuration(s.app), `"none"`, `"none", expect_every = "10m"`, 1))
	s.deadLetters(2)
	s.AwaitState(s.Send("github", ""), event.Delivered)
	s.AwaitCommits()
	s.Monitor.Look(t.Context())
	s.Clock.Advance(11 * time.Minute)
	s.Monitor.Look(t.Context())
	s.get("/").says("spare has gone silent", "03:00 UTC: 3 accepted, 1 delivered, 0 retried, 2 dead",
		"33.3% of 3 deliveries")
	s.get("/flow").says("Silent", "Secret 1 matched 11 min ago")
}

func TestConfirmedJobTakesWhatWasCountedOnce(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	form := s.get("/confirm?kind=discard&state=dead").says("3 deliveries").hiddenFields()
	s.Clock.Advance(time.Second)
	late := s.deadLetters(1)[0]
	job := s.do("POST", "/jobs", form).location()
	s.Run(10*time.Millisecond, "the discard", func() bool { return s.Count(event.Discarded) == 3 })
	if again := s.do("POST", "/jobs", form).location(); again != job || s.Delivery(late).State != event.Dead {
		t.Errorf("jobs %s and %s; the late one is %s", job, again, s.Delivery(late).State)
	}
}

func TestJobIsPausedAndCancelled(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	job := s.post("/jobs", "kind", "retry", "state", "dead", "rate", "0.01").location()
	s.get(s.post(job+"/pause", "back", job).location()).says("Paused", "Resume")
	s.get("/").says("A retry job is paused")
	s.post(job + "/cancel").is(303)
	s.Run(10*time.Millisecond, "the job to end", func() bool {
		return strings.Contains(s.get(job).text(), "Cancelled")
	})
}

func TestPagingIsNotShiftedByArrivals(t *testing.T) {
	s := loggedIn(t)
	var want []string
	for range 70 {
		want = slices.Insert(want, 0, s.Send("spare", "{}").Request.String())
	}
	first := s.get("/requests?source=spare")
	late := s.Send("spare", "{}").Request.String()
	second := s.get(first.find(`id="older"[^>]* href="([^"]+)"`)).says("no older matches")
	if got := append(first.rows(), second.rows()...); !slices.Equal(got, want) {
		t.Errorf("the pages hold %v, want %v", got, want)
	}
	tail := s.get("/tail?source=spare&from=" + first.find(`data-from="(\w+)"`))
	if got := tail.rows(); !slices.Equal(got, []string{late}) {
		t.Errorf("the tail holds %v, want %s", got, late)
	}
	if got := s.get("/tail?from=" + tail.find(`data-from="(\w+)"`)).rows(); got != nil {
		t.Errorf("with no arrivals the tail holds %v", got)
	}
}

func TestOneBoxFindsAnyID(t *testing.T) {
	s := loggedIn(t)
	hook := s.Event("github", []byte(`{"note":"needle"}`))
	id := s.Post(hook)
	s.Post(hook)
	s.AwaitState(id, event.Delivered)
	for _, text := range []string{id.Request.String(), id.String(), "+" + hook.Headers.Get("X-GitHub-Delivery")} {
		if got := s.get("/find?q=" + text).location(); got != "/requests/"+id.Request.String() {
			t.Errorf("%s leads to %s", text, got)
		}
	}
	s.get("/requests/"+id.String()).says("Arrived again, as a duplicate", "Delivered to app: 200 OK")
	if rows := s.get(s.get("/find?q=needle").location()).says("a search of the bodies").rows(); len(rows) != 2 {
		t.Errorf("found %v", rows)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	s := loggedIn(t)
	s.get("/requests?since=soon").is(400).says("is not a time")
	s.get("/deliveries?destination=nope").is(400).says("the configuration has app")
	s.get("/confirm?kind=retry").says("Nothing is selected")
	s.get("/confirm?kind=explode&state=dead").is(400)
	s.get("/?period=year").is(400)
	s.get("/requests/unknown").is(404)
	s.post("/jobs", "kind", "retry", "state", "dead", "rate", "fast").is(400).says("not a number")
}

func TestTryARule(t *testing.T) {
	s := loggedIn(t)
	s.Send("github", `{"n":12345678901234567890}`)
	s.post("/try", "connection", "main", "transform", "{big: .body.n}").says("It would be sent to app",
		`"big" : 12345678901234567890`)
	s.post("/try", "filter", ".body.n < 5").says("It would be filtered out")
	s.post("/try", "filter", ".body.n <").is(400).says(".body.n <")
}

func TestCredentialsAreMasked(t *testing.T) {
	s := loggedIn(t)
	event := s.Event("github", nil)
	event.Headers.Set("Authorization", "Bearer the-header-secret")
	event.Query = "token=the-query-secret"
	trace := "/requests/" + s.Post(event).String()
	s.get(trace).says("Authorization: [masked]", "token=[masked]")
	for _, path := range append(pages(), trace) {
		if body := s.get(path).body; strings.Contains(body, "-secret") || strings.Contains(body, s.AdminToken()) {
			t.Errorf("%s shows a credential", path)
		}
	}
}

func TestLargeBodyIsCutAndDownloadedWhole(t *testing.T) {
	s := loggedIn(t)
	for _, body := range []string{
		strings.Repeat("[", 1<<20), "[" + strings.Repeat("1,", 1<<20) + "1]", strings.Repeat("<script>", 1<<17),
		strings.Repeat("\xff\x00", 1<<19),
	} {
		trace := "/requests/" + s.Send("spare", body).Request.String()
		for _, view := range []string{"", "raw", "hex"} {
			// 64 KiB, each byte of which may be escaped.
			if n := len(s.get(fmt.Sprint(trace, "?view=", view)).says("This is only the start").body); n > 6*64<<10 {
				t.Errorf("%.8q as %q takes %d bytes", body, view, n)
			}
		}
		file := s.get(trace + "/body")
		if file.body != body || file.header.Get("Content-Type") != "application/octet-stream" ||
			!strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment") {
			t.Errorf("downloaded %d of %d bytes, with %v", len(file.body), len(body), file.header)
		}
	}
}

func TestSourceThatCannotPullIsShown(t *testing.T) {
	s := loggedIn(t)
	upstream := gatewaytest.NewApp(t)
	upstream.Answer(502)
	s.Reconfigure(fmt.Sprintf(
		"sources.far = {provider = 'github', secret = 's', pull = {url = '%s/pull/home', "+
			"token = 'a-long-enough-token-for-the-consumer'}}", upstream.URL))
	s.Await("the failure", func() bool { return strings.Contains(s.get("/flow").text(), "Cannot pull") })
	s.get("/flow").says("Last contact", "502")
	s.get("/").says("far cannot pull from its upstream", "502")
}

func TestRecoveredRequestAsksForNothing(t *testing.T) {
	s := loggedIn(t)
	wire := gatewaytest.Wire(s.Event("github", nil))
	s.Reconfigure(strings.Replace(configuration(s.app), "the-source-secret", "mistyped", 1))
	_, _, err := gatewaytest.Exchange(s.IngestURL(), wire)
	check(t, err)
	s.Await("the quarantine", func() bool { return s.Store.SourceTotals("github").Rejected == 1 })
	path := s.get("/").find(`href="([^"]+)">Diagnose`)
	s.get(path).says("Verify again")

	s.Reconfigure(configuration(s.app))
	id, err := event.ParseID(strings.TrimPrefix(path, "/requests/"))
	check(t, err)
	recovered, err := s.Ingest.Recover(id)
	check(t, err)
	if strings.Contains(s.get(path).says("Recovered as "+recovered.ID.String()).text(), "Verify again") {
		t.Error("the trace offers to verify it again")
	}
	if strings.Contains(s.get("/").text(), "github rejected") {
		t.Error("the overview still shows it as trouble")
	}
}
