package cli

import (
	"testing"
	"time"
)

func TestDue(t *testing.T) {
	for in, want := range map[time.Duration]string{-time.Hour: "due now", 0: "due now", 5 * time.Second: "in 5s"} {
		if got := due(in); got != want {
			t.Errorf("%s reads %q", in, got)
		}
	}
}
