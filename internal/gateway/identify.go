package gateway

import (
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal"
)

// identify works out again what a stored request is known by, for a rebuild of the event index.
// One that no longer verifies is known by its event ID alone.
func (g *Gateway) identify(r *event.Request) wal.Admission {
	source := lineage.Source(g.Config(), r)
	if source == nil {
		return wal.Admission{}
	}
	verdict := source.Verifier.Verify(&r.Request, r.ArrivedAt())
	return wal.Admission{DedupeKeys: verdict.DedupeKeys, Event: verdict.Identity}
}
