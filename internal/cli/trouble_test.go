package cli

import (
	"strings"
	"testing"

	"holdfast/internal/api"
)

func TestEachTroubleIsToldOnce(t *testing.T) {
	alerts := []api.Alert{
		{Type: api.BacklogOld, Subject: "app", Text: "old"},
		{Type: api.DestinationDown, Subject: "app", Text: "down"},
		{Type: api.SourceSilent, Subject: "far", Text: "silent"},
	}
	for state, want := range map[api.LaneState]string{
		api.LaneOK: "down (destination.down", api.LanePaused: "app was paused", api.LaneDown: "app went down", api.LaneFailing: "app is failing",
	} {
		got := troublesOf(api.Status{
			Healthy: true, Alerts: alerts,
			Destinations: []api.DestinationStatus{{Name: "app", State: state, Deliveries: map[string]int64{api.Pending: 1}}},
			Sources:      []api.SourceStatus{{Name: "far", Pull: &api.PullStatus{Error: "refused"}}},
		})
		if len(got) != 2 || !strings.HasPrefix(got[0].text, want) || !strings.Contains(got[1].text, "(refused)") {
			t.Errorf("%s: %q", state, got)
		}
	}
}
