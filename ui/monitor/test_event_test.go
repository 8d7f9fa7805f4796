package monitor_test

import (
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

func (r *rig) source() wire.SourceStatus {
	sources := r.status().Sources
	return sources[slices.IndexFunc(sources, func(s wire.SourceStatus) bool { return s.Name == "src" })]
}

func (r *rig) sendTest() {
	r.t.Helper()
	before := r.Count(event.Delivered)
	_, err := r.Ops.SendTest(r.t.Context(), "src", wire.TestEvent{})
	check(r.t, err)
	r.Await("the test event", func() bool { return r.Count(event.Delivered) > before })
}

func TestTestEventProvesNothingAboutTheProvider(t *testing.T) {
	r := start(t, "expect_every = '1h'", "")
	for range 3 {
		r.refused(wrongSignature)
	}
	r.expect(time.Hour, "source.rejecting src", "source.silent src")
	r.sendTest()
	r.expect(0)
	r.expect(time.Minute)
	r.troubled("source.rejecting src", "source.silent src")
	if s := r.source(); !s.LastRequest.IsZero() || !s.Secrets[0].LastMatched.IsZero() {
		t.Errorf("the source is %+v", s)
	}
}

func TestStrangerCannotMarkARequestAsATest(t *testing.T) {
	for name, source := range map[string]string{"signed": "{provider = 'github', secret = 's'}", "unsigned": "{provider = 'none'}"} {
		t.Run(name, func(t *testing.T) {
			r := &rig{t: t, Gateway: gatewaytest.Start(t, "sources.src = "+source+
				"\nconnections.conn = {source = 'src', destination = 'app'}\ndestinations.app.url = '"+gatewaytest.NewApp(t).URL+"'")}
			if r.sendTest(); !r.source().LastRequest.IsZero() {
				t.Error("the operator's test event counted")
			}
			event := r.Event("src", nil)
			event.MarkAsTest("")
			if r.Post(event); r.source().LastRequest.IsZero() {
				t.Error("a mark without the key was believed")
			}
		})
	}
}
