package console_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

func TestListsCallAHeldDeliveryHeld(t *testing.T) {
	for _, left := range []string{"connections.", "destinations."} {
		s := loggedIn(t)
		_, err := s.Ops.Pause(t.Context(), "app")
		check(t, err)
		s.Send("github", "")
		kept, _, _ := strings.Cut(configuration(s.app), left)
		s.Reconfigure(kept)
		s.get("/requests").says("app held")
		s.get("/deliveries").says("Held app")
	}
}

func TestOverviewSaysWhyAReplayHasNoLatency(t *testing.T) {
	s := loggedIn(t)
	id := s.deadLetters(1)[0]
	s.do("POST", "/jobs", s.get("/confirm?kind="+string(wire.Replay)+"&id="+id.String()).hiddenFields()).is(303)
	s.Run(10*time.Millisecond, "the replay", func() bool { return s.Count(event.Delivered) == 1 })
	check(t, s.Store.Barrier())
	s.get("/").says("Accepted 1 Delivered 1", "replays are not timed")
}
