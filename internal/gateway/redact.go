package gateway

import "holdfast/internal/event"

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
