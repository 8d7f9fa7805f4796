package console_test

import (
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

func TestOverviewShowsEveryTroubleOfTheStatus(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(2)
	s.app.Answer(400)
	s.AwaitState(s.Send("github", ""), event.Dead)
	s.Write("<b>")
	if s.Reload() == nil {
		t.Fatal("it was reloaded")
	}
	s.get("/").says("2 things need your attention", "2 of HTTP 422, since",
		"1 of HTTP 400, since", "A reload was refused", "holdfast reload")
}

func TestTroubleThatHasPassedIsDismissed(t *testing.T) {
	s := loggedIn(t)
	s.AwaitState(s.Send("github", ""), event.Delivered)
	event := s.Event("github", nil)
	event.Body = append(event.Body, '\n')
	_, _, err := gatewaytest.Exchange(s.IngestURL(), gatewaytest.Wire(event))
	check(t, err)
	overview := s.get("/").says("github rejected 1 request")
	if strings.Contains(overview.text(), "All is well") {
		t.Error("the overview says that all is well")
	}
	s.get(s.post(overview.find(`action="(/troubles/[^"]+)"`), "back", "/").location()).says("All is well")
	s.get("/activity").says("request.rejected:github")
}
