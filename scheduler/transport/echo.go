package transport

import (
	"holdfast/internal/mask"
	"holdfast/internal/payload"
)

// MaskEchoes takes the secrets out of all that the destination said, whatever its kind.
func (r *Result) MaskEchoes(echoes *mask.Echoes) {
	if r.Failure == Declined || r.Failure == Refused { // other details are in Holdfast's own words
		r.Detail = echoes.Mask(r.Detail, false)
	}
	if len(r.Body) > 0 {
		// A sender's Accept-Encoding is forwarded, and compression would hide a secret only from the mask.
		text := payload.Start(r.Headers, r.Body, MaxResponseBody)
		masked := echoes.Mask(text, max(len(r.Body), len(text)) >= MaxResponseBody)
		if masked != string(r.Body) {
			r.Body = []byte(masked[:min(len(masked), MaxResponseBody)])
		}
	}
	for i, h := range r.Headers {
		// The lane reads the first. The rest are in every response, and hold no secret.
		if !h.Is("Retry-After") && !h.Is("Date") && !h.Is("Content-Length") && !h.Is("Content-Type") {
			r.Headers[i].Value = echoes.Mask(h.Value, false)
		}
	}
}
