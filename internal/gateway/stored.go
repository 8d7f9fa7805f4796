package gateway

import (
	"holdfast/internal/event"
	"holdfast/internal/lineage"
	"holdfast/wal"
)

// redact takes a source's token out of a stored request, where an earlier version kept a proxy's
// repeat of it. Deliveries, jq, searches, views and exports all read requests through here.
func (g *Gateway) redact(r *event.Request) {
	sources := g.Config().Sources
	if own := sources[r.Source]; own != nil && own.Verifier.RemoveRepeats(&r.Request) || !r.CredentialRemoved {
		return
	}
	for _, source := range sources { // it may have another name now
		source.Verifier.RemoveRepeats(&r.Request)
	}
}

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
