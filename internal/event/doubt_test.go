package event

import (
	"testing"
	"time"
)

type noObstacle struct{ Routing }

func (noObstacle) Obstacle(*Delivery) Skip { return "" }

func TestJobRetriesADeliveryInDoubtOnlyIfItWasChosenSo(t *testing.T) {
	dead := Delivery{State: Dead, Cause: "HTTP 400"}
	doubted, _ := RestoreDead(dead, CauseRecordLost)
	for chosen, want := range map[*Delivery]Skip{&dead: SkipDamaged, &doubted: ""} {
		task := TaskFor(OpRetry, chosen)
		if _, skip := task.Retry(doubted, nil, "job", noObstacle{}, time.Now()); skip != want {
			t.Errorf("chosen as %q, it is skipped as %q", chosen.Cause, skip)
		}
	}
}
