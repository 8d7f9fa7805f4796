package ingest

import (
	"time"

	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

// recognises reports whether a head has the source's token, or a signature in its provider's form,
// which cannot be checked without the body. A scanner's has neither, though it may well guess at a token.
func (src *source) recognises(head *webhook.Request, at time.Time) bool {
	if !src.Verifier.Signed() {
		return false
	}
	switch verdict := src.Verifier.Verify(head, at); verdict.Reason {
	case "":
		return verdict.Outcome != provider.Ping
	case provider.SignatureMismatch, provider.TimestampStale:
		return !src.Verifier.TakesToken()
	}
	return false
}

// recognises reports whether any source does.
func (t *sources) recognises(head *webhook.Request, at time.Time) bool {
	for _, src := range t.byPath {
		if src.recognises(head, at) {
			return true
		}
	}
	return false
}
