package monitor_test

import (
	"testing"
	"time"

	"holdfast/internal/event"
)

func TestACrashForgetsNoStoredRequest(t *testing.T) {
	r := start(t, "", "")
	r.change(false, r.named("src", "one", "first")+r.named("busy", "two", "second"))
	for range 2 { // with no request known, and with an earlier one
		r.after(time.Minute)
		r.Clock.Advance(time.Second)
		r.Send("src", "")
		want := r.Clock.Now()
		r.Clock.Advance(2 * time.Second)
		for range 300 {
			r.Send("busy", "")
		}
		r.PowerCut()
		if s := r.source(); !s.LastRequest.Equal(want) || !s.Secrets[0].LastMatched.Equal(want) {
			t.Fatalf("want the time %s, got %+v", want, s)
		}
	}
}

func TestACrashMakesNoEventOfATestOrARejection(t *testing.T) {
	r := start(t, "", "")
	r.refused(wrongSignature)
	r.sendTest()
	r.PowerCut()
	if s := r.source(); !s.LastRequest.IsZero() || !s.Secrets[0].LastMatched.IsZero() || s.LastTest.IsZero() {
		t.Errorf("the source is %+v", s)
	}
}

func TestACrashBringsNoRejectingBack(t *testing.T) {
	r := start(t, "", "")
	for range 3 {
		r.refused(wrongSignature)
	}
	r.expect(0, "source.rejecting src")
	r.Clock.Advance(time.Second)
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.PowerCut()
	r.troubled("request.rejected src")
}

func TestANewSourceInheritsNoRequestWithAName(t *testing.T) {
	r := start(t, "", "")
	r.change(false, r.named("src", "one", "first"))
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.sendTest()
	r.change(false, r.named("legacy", "one", "first")+r.named("src", "two", "second"))
	for range 2 {
		if s := r.source(); !s.LastRequest.IsZero() || !s.LastTest.IsZero() {
			t.Errorf("the source is %+v", s)
		}
		r.PowerCut()
	}
}
