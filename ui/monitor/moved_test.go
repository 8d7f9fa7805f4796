package monitor_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

func (r *rig) pointedAt(url string) string {
	return strings.Replace(pipeline(r.app, "", ""), r.app.URL, url, 1)
}

func (r *rig) untried() {
	r.t.Helper()
	if got := r.lane(); !got.Untried || got.Condition() != wire.LaneUntried || !got.LastSuccess.IsZero() || got.LastCause != "" {
		r.t.Fatalf("the lane is %+v", got)
	}
}

func TestDestinationThatMovesIsUntried(t *testing.T) {
	for name, apply := range map[string]func(*rig, string){
		"reload":  func(r *rig, text string) { r.Reconfigure(text) },
		"restart": func(r *rig, text string) { r.Write(text); r.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "", "")
			// The last three are shown alike.
			other := gatewaytest.NewApp(t).URL
			for _, url := range []string{other, other + "/hooks/s3cr3tT0k3nAAAAAAAAAAAA", other + "/hooks/s3cr3tT0k3nBBBBBBBBBBBB", other + "/hooks/s3cr3tT0k3nBBBBBBBBBBBB?to=2"} {
				r.AwaitState(r.Send("src", ""), event.Delivered)
				r.after(time.Second)
				apply(r, r.pointedAt(strings.Replace(r.Config().Destinations["app"].URL.Address(), "://", "://new:password@", 1)))
				if got := r.lane(); got.Untried || got.Condition() != wire.LaneOK {
					t.Fatalf("with other credentials the lane is %+v", got)
				}
				apply(r, r.pointedAt(url))
				r.untried()
				r.PowerCut()
				r.untried()
			}
			for note, err := range wal.Records[[]byte]("monitor").Scan(r.Store, "", "", false) {
				if check(t, err); strings.Contains(string(note.Value), "s3cr3t") {
					t.Errorf("the store holds %s", note.Value)
				}
			}
		})
	}
}

func TestAnswerFromAFormerAddressProvesNothing(t *testing.T) {
	r := start(t, "", "")
	arrived, release := make(chan struct{}), make(chan struct{})
	r.app.Handle(func(http.ResponseWriter, gatewaytest.Received) {
		close(arrived)
		select {
		case <-release:
		case <-r.app.Ended:
		}
	})
	id := r.Send("src", "")
	<-arrived
	r.Clock.Advance(time.Second)
	r.Reconfigure(r.pointedAt(gatewaytest.NewApp(t).URL))
	r.Clock.Advance(time.Second)
	close(release)
	r.AwaitState(id, event.Delivered)
	r.after(0)
	r.untried()
	r.Restart()
	r.untried()
}

func TestStatisticsDoNotWaitForALook(t *testing.T) {
	r := start(t, "", "")
	for n := int64(1); n <= 2; n++ {
		r.after(0)
		r.AwaitState(r.Send("src", ""), event.Delivered)
		r.AwaitCommits()
		check(t, r.Store.Barrier())
		s, want := r.stats(wire.Hour), wire.Traffic{Accepted: n, Delivered: n}
		if s.Total != want || s.Steps[59].Traffic != want || s.FirstAttempts != n || s.Latency.Count != n {
			t.Errorf("after %d: %+v of %d first attempts, latency %+v", n, s.Total, s.FirstAttempts, s.Latency)
		}
	}
}
