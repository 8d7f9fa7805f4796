package phrase_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"holdfast/internal/phrase"
)

func TestMomentsAreRewrittenInTheReadersZone(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2027, 1, 4, 12, 0, 0, 0, berlin)
	for then, want := range map[time.Time]string{
		time.Date(2027, 1, 3, 23, 30, 0, 0, time.UTC):  "4 Jan 00:30 CET",
		time.Date(2026, 10, 25, 0, 30, 0, 0, time.UTC): "25 Oct 02:30 CEST",
		time.Date(2026, 10, 25, 1, 30, 0, 0, time.UTC): "25 Oct 02:30 CET",
		time.Date(2027, 3, 28, 1, 0, 0, 0, time.UTC):   "28 Mar 03:00 CEST",
		time.Date(2024, 2, 29, 1, 0, 0, 0, time.UTC):   "29 Feb 01:00 UTC",
	} {
		if got := phrase.InZone("Down since "+phrase.Moment(then)+".", now); got != "Down since "+want+"." {
			t.Errorf("%v reads %q, want %q", then, got, want)
		}
	}
}
