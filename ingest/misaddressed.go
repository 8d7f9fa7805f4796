package ingest

import (
	"time"

	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

// signedForAny reports whether a head has a signature in the form of some source's
// provider. A scanner's has none, though it may well guess at a token or a password.
func (t *sources) signedForAny(head *webhook.Request, at time.Time) bool {
	for _, src := range t.byPath {
		if !src.Verifier.Signed() || src.Verifier.TakesToken() {
			continue
		}
		if reason := src.Verifier.Verify(head, at).Reason; reason == provider.SignatureMismatch || reason == provider.TimestampStale {
			return true
		}
	}
	return false
}
