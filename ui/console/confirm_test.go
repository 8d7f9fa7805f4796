package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.text(), text) {
			a.t.Errorf("%s says %q: %s", a.path, text, a.text())
		}
	}
	return a
}

func (s *site) api() *api.Client { return &api.Client{URL: s.AdminURL(), Token: s.AdminToken()} }

func (s *site) logInAgain() {
	s.get(s.loginLink()).is(303)
	s.csrf = s.get("/").find(`name="csrf" value="(\w+)"`)
}

// connect gives the connection main further settings.
func (s *site) connect(settings string) {
	s.Reconfigure(strings.Replace(configuration(s.app), `destination = "app"`, `destination = "app", `+settings, 1))
}

func (s *site) job(path string) wire.Job {
	job, err := s.Ops.Job(s.t.Context(), strings.TrimPrefix(path, "/jobs/"))
	check(s.t, err)
	return job
}

func (s *site) awaitJob(path string) wire.Job {
	s.t.Helper()
	s.Run(10*time.Millisecond, "the job to finish", func() bool { return s.job(path).State.Finished() })
	return s.job(path)
}

// confirm sends a confirmation's form, and returns its job once that has finished.
func (s *site) confirm(page answer) wire.Job {
	s.t.Helper()
	return s.awaitJob(s.do("POST", "/jobs", page.hiddenFields()).location())
}

// failing makes n deliveries that wait an hour for their next try.
func (s *site) failing(n int) (ids []event.DeliveryID) {
	s.app.Answer(409, "Retry-After", "3600")
	for range n {
		ids = append(ids, s.AwaitAttempt(s.Send("github", ""), 1).ID)
	}
	return ids
}

// letDie ends what failing began, and then mends the application.
func (s *site) letDie(ids []event.DeliveryID) {
	s.app.Answer(422)
	s.Clock.Advance(time.Hour)
	for _, id := range ids {
		s.Run(time.Second, "its death", func() bool { return s.Delivery(id).State == event.Dead })
	}
	s.app.Answer(200)
}

func TestCountLeavesOutWhatDiedSince(t *testing.T) {
	for _, kind := range []wire.Kind{wire.Retry, wire.Replay, wire.Discard} {
		for _, restart := range []bool{false, true} {
			s := loggedIn(t)
			late := s.failing(3) // older, so that taking the first two would take the wrong ones
			counted := s.deadLetters(2)
			sub := wire.Submission{Kind: kind, Filter: wire.Filter{State: wire.Dead}}
			preview, err := s.api().Preview(t.Context(), sub)
			check(t, err)
			s.letDie(late)
			if restart {
				s.Restart()
			}
			sub.AsOf = preview.AsOf
			job, err := s.api().Submit(t.Context(), sub)
			check(t, err)
			if job = s.awaitJob(job.ID); job.Selected != 2 ||
				s.Count(event.Dead) != 3 || s.Delivery(counted[0]).State == event.Dead {
				t.Errorf("%s, restart %t: %d are dead after %+v", kind, restart, s.Count(event.Dead), job)
			}
		}
	}
}

func TestSlowJobTakesOnlyWhatWasCounted(t *testing.T) {
	s := loggedIn(t)
	late := s.failing(3)
	s.deadLetters(3)
	form := s.get("/confirm?kind=discard&state=dead").hiddenFields()
	form.Set("rate", "0.01")
	job := s.do("POST", "/jobs", form).location()
	s.post(job + "/pause").is(303)
	s.letDie(late)
	s.post(job + "/resume").is(303)
	s.Run(time.Minute, "the job", func() bool { return s.job(job).State.Finished() })
	if s.job(job).Discarded != 3 || s.Count(event.Dead) != 3 || s.Delivery(late[0]).State != event.Dead {
		t.Errorf("%+v", s.job(job))
	}
}

func TestSlowReplayGoesOnlyWhereItWasCounted(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	job := s.post("/jobs", "kind", "replay", "state", "dead", "rate", "0.01").location()
	other := gatewaytest.NewApp(t)
	s.Reconfigure(strings.Replace(configuration(s.app), `destination = "app"`, `destination = "other"`, 1) +
		"destinations.other.url = '" + other.URL + "'")
	s.Run(time.Minute, "the job", func() bool { return s.job(job).State.Finished() })
	if len(other.Received()) != 0 || s.Count(event.Dead) != 2 {
		t.Errorf("%+v", s.job(job))
	}
}

func TestCountOfPendingTakesThoseAndNoOthers(t *testing.T) {
	s := loggedIn(t)
	revived := s.deadLetters(1)[0]
	waiting := s.failing(2)
	page := s.get("/confirm?kind=discard&state=pending").says("Discard 2")
	s.post("/jobs", "kind", "retry", "id", revived.String(), "id", waiting[0].String(), "rate", "0").is(303)
	s.AwaitAttempt(revived, 2)
	s.AwaitAttempt(waiting[0], 2)
	if job := s.confirm(page); job.Discarded != 2 || s.Delivery(revived).State != event.Pending {
		t.Errorf("%+v", job)
	}
}

func TestCountIsNotWidenedByANewConnection(t *testing.T) {
	s := loggedIn(t)
	id := s.AwaitState(s.Send("github", ""), event.Delivered).ID.Request
	path := "/confirm?kind=replay&id=" + id.String()
	first, second := s.get(path).says("Replay 1"), s.get(path).hiddenFields()
	s.Reconfigure(configuration(s.app) + `connections.more = { source = "github", destination = "app" }`)
	if job := s.confirm(first); job.Delivered != 1 || len(s.app.Received()) != 2 {
		t.Errorf("%+v", job)
	}
	s.Restart() // which forgets what was counted
	s.logInAgain()
	second.Set("csrf", s.csrf)
	s.do("POST", "/jobs", second).is(409).says("has changed since the count", "Replay 2")
}

func TestConfirmationNamesWhatWasChosen(t *testing.T) {
	s := loggedIn(t)
	query, named := "kind=replay", []string{}
	for range 2 {
		hook := s.Event("github", nil)
		id := s.AwaitState(s.Post(hook), event.Delivered).ID.Request.String()
		query, named = query+"&id="+id, append(named, id, hook.Headers.Get("X-GitHub-Delivery"))
	}
	other := s.deadLetters(7)[0].Request.String()
	s.get("/confirm?" + query).says(named...).says("github to app").lacks(other)
	s.get("/confirm?kind=retry&state=dead").says(other, "And 2 more requests")
}

func TestConfirmationStartsOneJobEvenAfterARestart(t *testing.T) {
	s := loggedIn(t)
	id := s.AwaitState(s.Send("github", ""), event.Delivered).ID.Request
	open := func(query string) string {
		return s.do("GET", "/confirm?kind=replay&"+query, nil, "Accept", "text/html").location()
	}
	for i, query := range []string{"id=" + id.String(), "id=" + id.String(), "source=github&again=true"} {
		address := open(query)
		page := s.get(address)
		job := s.confirm(page)
		s.Restart()
		s.logInAgain()
		s.get(address).says("You confirmed this already", "1 delivered").lacks("1 delivery")
		form := page.hiddenFields()
		form.Set("csrf", s.csrf)
		if again := s.do("POST", "/jobs", form).location(); again != "/jobs/"+job.ID || len(s.app.Received()) != i+2 {
			t.Errorf("%s: %s after %s, and %d were sent", query, again, job.ID, len(s.app.Received()))
		}
	}
}

func TestBrowserBackToAConfirmationSendsNothing(t *testing.T) {
	b := newTab(t)
	id := b.AwaitState(b.Send("github", ""), event.Delivered).ID.Request.String()
	b.open(b.loginLink())
	for sent := 2; sent <= 3; sent++ {
		b.open("/requests")
		b.act(chromedp.Click(chromedp.CSS("#" + id + " input")))
		b.follow(`[value="replay"]`)
		b.follow("#start")
		b.until(shows("Done"))
		b.act(chromedp.Evaluate[chromedp.Void]("history.back()"))
		b.Await("the confirmation", func() bool {
			// It fails between pages.
			back, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](shows("You confirmed this already")))
			return back
		})
		if b.expect("!document.querySelector('#start')"); len(b.app.Received()) != sent {
			t.Errorf("%d were sent, want %d", len(b.app.Received()), sent)
		}
	}
}

func TestReplayOfFilteredLeavesOutWhatAnotherDelivered(t *testing.T) {
	s := loggedIn(t)
	s.connect(`filter = "false"`)
	for _, body := range []string{`{"n":1}`, `{"n":2}`} {
		s.AwaitState(s.Send("github", body), event.Filtered)
	}
	const filtered = "/confirm?kind=replay&state=filtered"
	s.connect(`filter = ".body.n == 1"`)
	s.confirm(s.get(filtered))
	s.connect(`filter = "true"`)
	s.confirm(s.get(filtered).says("Replay 1", "1 left out: already delivered"))
	s.Clock.Advance(2 * time.Hour)
	page := s.get(filtered).says("Nothing to replay")
	if got := strings.Join(s.app.Bodies(), ""); got != `{"n":1}{"n":2}` {
		t.Errorf("the application got %s", got)
	}
	if job := s.confirm(s.get(page.find(`id="again" href="([^"]+)"`)).says("2 " +
		"may have been processed")); job.Delivered != 2 {
		t.Errorf("asked for again: %+v", job)
	}
}

func TestReplayOfDiscardedOrDuplicatesLeavesOutWhatWasDelivered(t *testing.T) {
	s := loggedIn(t)
	hook := s.Event("github", nil)
	s.app.Answer(422)
	s.AwaitState(s.Post(hook), event.Dead)
	s.Post(hook)
	s.app.Answer(200)
	s.confirm(s.get("/confirm?kind=replay&state=dead"))
	s.confirm(s.get("/confirm?kind=replay&state=duplicate").says("1 may have been processed"))
	s.connect(`transform = ".body"`)
	for _, state := range []string{wire.Discarded, wire.Duplicate} {
		s.get("/confirm?kind=replay&state="+state).says("Nothing to replay", "already delivered")
	}
}

func TestSafetyWeighsEveryDeliveryToTheDestination(t *testing.T) {
	s := loggedIn(t)
	id := s.deadLetters(1)[0]
	retry := "/confirm?kind=retry&id=" + id.String()
	s.get(retry).says("Safe to send")
	s.post("/destinations/app/pause").is(303)
	job := s.post("/jobs", "kind", "replay", "id", id.String()).location()
	s.get(retry).says("1 may have been processed", "app is paused").lacks("Safe to send")
	s.post("/destinations/app/resume").is(303)
	s.awaitJob(job)
	s.get(retry).says("1 may have been processed").lacks("Safe to send")

	s.app.Answer(422)
	s.awaitJob(s.post("/jobs", "kind", "replay", "id", id.Request.String()).location())
	for _, path := range []string{"/dead", "/deliveries?state=dead",
		"/requests/" + id.String(), "/confirm?kind=retry&state=dead"} {
		s.get(path).says("ay have been processed").lacks("Safe", "refused by the destination")
	}
	if d, err := s.api().Delivery(t.Context(), id.String()); err != nil || d.Safety != wire.MaybeProcessed {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestReplayOfAnAttemptInFlightIsNotSafe(t *testing.T) {
	s := loggedIn(t)
	s.app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-s.app.Ended })
	id := s.Send("github", "")
	s.Await("the attempt", func() bool { return len(s.app.Received()) == 1 })
	s.get("/confirm?kind=replay&id=" + id.String()).says("1 may have been processed")
}

func TestCountedAsSafeIsNotSentOnceItIsNot(t *testing.T) {
	s := loggedIn(t)
	id := s.deadLetters(1)[0].String()
	page := s.get("/confirm?kind=retry&id=" + id).says("Safe to send")
	s.awaitJob(s.post("/jobs", "kind", "replay", "id", id).location())
	s.do("POST", "/jobs", page.hiddenFields()).says("counted as safe, but may have been processed since",
		"1 may have been processed")
	if n := len(s.app.Received()); n != 2 {
		t.Errorf("%d were sent", n)
	}
}

func TestPausedJobIsToldOfBeforehand(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	retry := s.get("/dead").find(`class="button primary" href="([^"]+)"`)
	form := s.get(retry).hiddenFields()
	form.Set("rate", "1")
	job := s.do("POST", "/jobs", form).location()
	s.post(job + "/pause").is(303)
	s.get("/dead").says("An earlier retry of these is paused")
	page := s.get(retry).says("is paused at", "Resume").lacks("Retry 2")
	s.post(page.find(`action="([^"]+/resume)"`)).is(303)
	if got := s.awaitJob(job); got.Delivered != 3 {
		t.Errorf("%+v", got)
	}
}

func TestWrongRateKeepsTheConfirmation(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(2)
	form := s.get("/confirm?kind=retry&state=dead").hiddenFields()
	form.Set("rate", "0.0000001")
	page := s.do("POST", "/jobs", form).is(400).says("out of range", "Retry 2")
	if rate := page.find(`name="rate" value="([^"]*)"`); rate != "0.0000001" || s.confirm(page).Delivered != 2 {
		t.Errorf("the rate reads %s", rate)
	}
}

func TestDiscardListsItsDeliveriesWithTheirCause(t *testing.T) {
	s := loggedIn(t)
	ids := s.deadLetters(2)
	job := s.confirm(s.get("/confirm?kind=discard&id=" + ids[0].String()))
	list := s.get(s.get("/jobs/" + job.ID).says("Discarded 1").find(`href="([^"]+)">See its deliveries`)).says(
		"HTTP 422")
	if got := list.all(`<tr data-key="(\w+)"`); len(got) != 1 || got[0] != ids[0].String() {
		t.Errorf("it lists %v", got)
	}
	s.get("/confirm?kind=replay&cause="+url.QueryEscape("HTTP 422")).says("Replay 1", "1 left out: discarded")
}

func TestActivityTellsHowThingsWent(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	job := s.post("/jobs", "kind", "retry", "state", "dead", "rate", "0.001").location()
	s.Await("the first", func() bool { return s.job(job).Delivered == 1 })
	s.post(job + "/cancel").is(303)
	s.awaitJob(job)
	s.Write("nonsense")
	if _, err := s.api().Reload(t.Context()); err == nil {
		t.Fatal("the reload passed")
	}
	s.get("/activity").says("Started a retry of 3", "Cancelled 1 delivered; 2 cancelled",
		"A reload was refused").lacks("Retried", "Reloaded")
}
