package console_test

import (
	"net/http"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// submitLater sends a confirmation's form, after a restart if asked.
func (s *site) submitLater(page answer, restart bool) answer {
	form := page.hiddenFields()
	if restart {
		s.Restart()
		s.logInAgain()
		form.Set("csrf", s.csrf)
	}
	return s.do("POST", "/jobs", form)
}

func TestConfirmedReplayGoesNowhereElse(t *testing.T) {
	for restart, reason := range map[bool]string{false: "leads to another destination now",
		true: "has changed since the count"} {
		s := loggedIn(t)
		s.AwaitState(s.Send("github", ""), event.Delivered)
		page := s.get("/confirm?kind=replay&source=github").says("1 for app")
		other := gatewaytest.NewApp(t)
		s.Reconfigure(strings.Replace(configuration(s.app), `destination = "app"`, `destination = "other"`, 1) +
			"destinations.other.url = '" + other.URL + "'")
		s.submitLater(page, restart).says(reason, "1 for other")
		if jobs, err := s.api().Jobs(t.Context(), wire.Paging{}); err != nil || len(jobs.Items) != 0 {
			t.Errorf("%+v, %v", jobs, err)
		}
	}
}

func TestConfirmedAsSafeIsRefusedOnceADuplicateWasDelivered(t *testing.T) {
	for restart, reason := range map[bool]string{false: "counted as safe, but", true: "has changed since the count"} {
		s := loggedIn(t)
		hook := s.Event("github", nil)
		s.app.Answer(422)
		dead := s.AwaitState(s.Post(hook), event.Dead).ID
		s.app.Answer(200)
		page := s.get("/confirm?kind=retry&state=dead").says("Safe to send")
		s.Post(hook)
		s.confirm(s.get("/confirm?kind=replay&state=duplicate"))
		s.submitLater(page, restart).says(reason, "1 may have been processed")
		if d := s.Delivery(dead); d.State != event.Dead || d.Last.Number != 1 {
			t.Errorf("%+v", d)
		}
	}
}

func TestConfirmationOutlastsARestartAndLaterDeaths(t *testing.T) {
	s := loggedIn(t)
	late := s.failing(1)
	s.deadLetters(2)
	page := s.get("/confirm?kind=retry&state=dead")
	s.letDie(late)
	job := s.submitLater(page, true).location()
	if got := s.awaitJob(job); got.Delivered != 2 {
		t.Errorf("%+v", got)
	}
	s.get(job).says("1 left out: new or changed since the count")
}

func TestPausedJobIsToldOfUnderAnotherFilter(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(3)
	job := s.post("/jobs", "kind", "retry", "state", "dead", "rate", "0.001").location()
	s.post(job + "/pause").is(303)
	s.confirm(s.get("/confirm?kind=retry&destination=app").says("A retry job is paused with 2 to go"))
	s.awaitJob(job)
	s.get("/").lacks("job is paused")
}

func TestDiscardTellsOfAnAttemptInFlight(t *testing.T) {
	s := loggedIn(t)
	waiting := s.failing(1)[0]
	s.app.Handle(func(http.ResponseWriter, gatewaytest.Received) { <-s.app.Ended })
	s.Send("github", "")
	s.Await("the attempt", func() bool { return len(s.app.Received()) == 2 })
	s.get("/confirm?kind=discard&id=" + waiting.String()).says("Nothing more is sent")
	job := s.confirm(s.get("/confirm?kind=discard&state=pending").says("1 may be in flight").lacks(
		"Nothing more is sent"))
	for _, path := range []string{"/jobs/" + job.ID, "/activity"} {
		s.get(path).says("1 may have been in flight")
	}
}

func TestTickedRowsKeepTheListsFilter(t *testing.T) {
	s := loggedIn(t)
	other := gatewaytest.NewApp(t)
	s.Reconfigure(configuration(s.app) + `connections.more = { source = "github", destination = "other" }
destinations.other.url = '` + other.URL + "'")
	s.app.Answer(422)
	id := s.Send("github", "").Request.String()
	s.Await("both to end", func() bool { return s.Count(event.Dead) == 1 && s.Count(event.Delivered) == 1 })
	ticked := func(filter string) answer {
		_, form, _ := strings.Cut(s.get("/requests?"+filter).body, `action="/confirm"`)
		form, _, _ = strings.Cut(form, "</form>")
		return s.get("/confirm?kind=replay&id=" + id + "&" + answer{body: form}.hiddenFields().Encode())
	}
	for _, filter := range []string{"state=dead", "destination=app", "status=4xx&source=github"} {
		ticked(filter).says("Replay 1", "1 for app").lacks("for other")
	}
	ticked("state=accepted&source=github").says("Replay 2")
}
