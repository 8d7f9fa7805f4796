package console_test

import "testing"

func TestConflictIsExplainedAndCanBeDecided(t *testing.T) {
	s := loggedIn(t)
	first, second := s.Event("github", []byte(`{"<b>":1}`)), s.Event("github", []byte(`{"<b>":2}`))
	second.Headers.Set("X-GitHub-Delivery", first.Headers.Get("X-GitHub-Delivery"))
	original, conflict := s.Post(first).Request.String(), s.Post(second).Request.String()

	s.get("/").says("github is holding back 1 conflicting request")
	if rows := s.get("/requests?state=conflicting").rows(); len(rows) != 1 || rows[0] != conflict {
		t.Errorf("the list has %v", rows)
	}
	trace := s.get("/requests/"+conflict).says("It repeats the event ID of "+original+", and differs in <b>.",
		"kept until it is replayed or discarded")
	trace.find(`differs in (&lt;b&gt;)`)
	s.get("/confirm?kind=discard&id=" + trace.find(`href="/confirm\?[^"]*id=(req_\w+)[^"]*">.{0,200}?Discard`)).is(200)
}

func TestEventIDOfSeveralEventsListsThem(t *testing.T) {
	s := loggedIn(t)
	for _, kind := range []string{"push", "release"} {
		r := s.Event("github", nil)
		r.Headers.Set("X-GitHub-Delivery", "shared")
		r.Headers.Set("X-GitHub-Event", kind)
		s.Post(r)
	}
	if rows := s.get(s.get("/requests/shared").location()).rows(); len(rows) != 2 {
		t.Errorf("the list has %v", rows)
	}
}
