package upkeep

import (
	"context"
	"time"

	"holdfast/internal/clock"
)

const (
	scrubEvery = 7 * 24 * time.Hour
	// scrubAgainAfter follows a scrub that could not read something.
	scrubAgainAfter = time.Hour
)

// Scrub has the store checked for rot, now and every week, until ctx ends.
func (k *Keeper) Scrub(ctx context.Context) {
	for {
		pause := scrubEvery
		if err := k.Store.Scrub(ctx); err != nil && ctx.Err() == nil {
			k.Log.Error("a part of the store could not be checked", "error", err)
			if pause = scrubAgainAfter; k.OnFailure != nil {
				k.OnFailure("checking the store's files", err)
			}
		}
		if clock.Sleep(ctx, k.Clock, pause) != nil {
			return
		}
	}
}
