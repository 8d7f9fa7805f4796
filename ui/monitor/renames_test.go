package monitor_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

// named is a GitHub source that keeps its path and connection under any name.
func (r *rig) named(name, which, secret string) string {
	return fmt.Sprintf(`
sources.%[1]s = {provider = 'github', secret = '%[3]s', path = '/in/%[2]s'}
destinations.%[2]s = {url = '%[4]s'}
connections.%[2]s = {source = '%[1]s', destination = '%[2]s'}
`, name, which, secret, r.app.URL)
}

func (r *rig) change(restart bool, text string) {
	r.Clock.Advance(time.Second)
	if restart {
		r.RestartAfter(func() { r.Write(text) })
	} else {
		r.Reconfigure(text)
	}
	r.Clock.Advance(time.Second)
}

func (r *rig) signedWith(secret, path string) []byte {
	sender, err := provider.New(provider.Options{Provider: "github", Secrets: []string{secret}})
	check(r.t, err)
	request, err := sender.Sample(path, nil, "", r.Clock.Now())
	check(r.t, err)
	return gatewaytest.Wire(request)
}

func (r *rig) trouble(troubleType, subject string) wire.Trouble {
	r.t.Helper()
	troubles := r.status().Troubles
	i := slices.IndexFunc(troubles, func(t wire.Trouble) bool { return t.Type == troubleType && t.Subject == subject })
	if i < 0 {
		r.t.Fatalf("there is no %s of %s among %+v", troubleType, subject, troubles)
	}
	return troubles[i]
}

// fix runs the replay that a trouble suggests, and wants it to take n requests.
func (r *rig) fix(t wire.Trouble, n int64) {
	r.t.Helper()
	if len(t.Fix) != 5 || t.Fix[0] != "replay" {
		r.t.Fatalf("%s suggests %q", t.Name(), t.Fix)
	}
	job, err := r.Ops.Submit(r.t.Context(), wire.Submission{Kind: wire.Replay, Filter: wire.Filter{State: t.Fix[2], Source: t.Fix[4]}, Rate: new(0.0)})
	check(r.t, err)
	r.Run(time.Millisecond, "the replay", func() bool {
		job, err = r.Ops.Job(r.t.Context(), job.ID)
		return err != nil || job.State.Finished()
	})
	if check(r.t, err); job.Selected != n || job.Delivered != n {
		r.t.Errorf("%q made the job %+v, want %d delivered", t.Fix, job, n)
	}
}

func TestWhatIsKnownOfASourceFollowsItsRename(t *testing.T) {
	for name, c := range map[string]struct{ one, two string }{"plain": {"c", "b"}, "reused": {"c", "a"}, "swapped": {"b", "a"}} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " restart ", restart), func(t *testing.T) {
				r := start(t, "", "")
				r.change(false, r.named("a", "one", "mistyped")+r.named("b", "two", "other"))
				r.AwaitState(r.Send("a", ""), event.Delivered)
				last := r.Clock.Now()
				for range 3 {
					r.answered(r.signedWith("right", "/in/one"), 401)
				}
				r.answered(r.signedWith("forged", "/in/two"), 401)
				r.expect(0, "source.rejecting a")

				r.change(restart, r.named(c.one, "one", "mistyped")+r.named(c.two, "two", "other"))
				for range 2 {
					r.expect(time.Minute)
					r.troubled("source.rejecting "+c.one, "request.rejected "+c.two)
					status := r.status()
					for _, s := range status.Sources {
						if known := s.LastRequest.Equal(last) && s.Secrets[0].LastMatched.Equal(last); known != (s.Name == c.one) {
							t.Errorf("the source is %+v", s)
						}
					}
					if len(status.Alerts) != 1 || status.Alerts[0].Subject != c.one {
						t.Errorf("the alerts are %+v", status.Alerts)
					}
					r.Restart() // which must not rename anything again
				}

				r.change(false, r.named(c.one, "one", "right")+r.named(c.two, "two", "other"))
				r.AwaitState(r.Send(c.one, ""), event.Delivered)
				r.fix(r.trouble("request.rejected", c.one), 3)
				r.troubled("request.rejected " + c.two)
			})
		}
	}
}

func TestSilenceFollowsARename(t *testing.T) {
	const quiet = "sources.%s = {provider = 'github', secret = 's', path = '/in/q', expect_every = '1h'}\n"
	for _, restart := range []bool{false, true} {
		r := start(t, "", "")
		r.change(false, fmt.Sprintf(quiet, "a"))
		r.expect(2*time.Hour, "source.silent a")
		r.change(restart, fmt.Sprintf(quiet, "b"))
		r.expect(time.Minute)
		r.expect(time.Minute)
		r.troubled("source.silent b")
	}
}

func TestUnroutedRequestsFollowARename(t *testing.T) {
	const bare = "sources.%s = {provider = 'github', secret = '%[2]s', path = '/in/%[2]s'}\n"
	for _, second := range []string{"b", "a"} {
		r := start(t, "", "")
		r.change(false, fmt.Sprintf(bare, "a", "one"))
		r.Send("a", "")
		r.Send("a", "")
		r.change(false, fmt.Sprintf(bare, "legacy", "one")+fmt.Sprintf(bare, second, "two"))
		r.Send(second, "")
		r.change(false, r.named("legacy", "one", "one")+r.named(second, "two", "two"))
		r.after(0)
		r.says(r.troubled("request.unrouted legacy", "request.unrouted "+second), "legacy has 2 unrouted", second+" has 1 unrouted")
		r.fix(r.trouble("request.unrouted", "legacy"), 2)
		r.after(0)
		r.fix(r.trouble("request.unrouted", second), 1)
		r.troubled()
	}
}

func TestRejectionsOfARemovedSourceStayListed(t *testing.T) {
	r := start(t, "", "")
	other := r.named("b", "two", "other")
	r.change(false, r.named("a", "one", "mistyped")+other)
	r.answered(r.signedWith("right", "/in/one"), 401)
	for _, restart := range []bool{false, true} {
		r.change(restart, other)
		r.says(r.troubled("request.rejected a"), "must be put back")
		if fix := r.trouble("request.rejected", "a").Fix; fix != nil {
			t.Errorf("it suggests %q", fix)
		}
	}
	r.change(false, r.named("back", "one", "right")+other)
	r.fix(r.trouble("request.rejected", "back"), 1)
	r.troubled()
}
