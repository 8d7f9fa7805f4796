package transport

import (
	"net/http"
	"strconv"
	"time"

	"holdfast/internal/mask"
	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

// MaskEchoes takes the secrets out of all that the destination said, whatever its kind.
func (r *Result) MaskEchoes(echoes *mask.Echoes) {
	if r.Detail != "" {
		r.Detail = echoes.Mask(r.Detail, false)
	}
	length := len(r.Body)
	if len(r.Body) > 0 {
		// A sender's Accept-Encoding is forwarded, and compression would hide a secret only from the mask.
		text := payload.Start(r.Headers, r.Body, MaxResponseBody)
		masked := echoes.Mask(text, max(len(r.Body), len(text)) >= MaxResponseBody)
		if masked != string(r.Body) {
			r.Body = []byte(masked[:min(len(masked), MaxResponseBody)])
		}
	}
	for i, h := range r.Headers {
		if !routine(h, length) {
			r.Headers[i] = webhook.Header{Name: echoes.Mask(h.Name, false), Value: echoes.Mask(h.Value, false)}
		}
	}
}

// routine reports whether h says only what nearly every response does. Searching
// it would slow each delivery, and a short secret could match its numbers by chance.
func routine(h webhook.Header, bodyLength int) bool {
	switch {
	case h.Is("Date"):
		_, err := time.Parse(http.TimeFormat, h.Value)
		return err == nil && len(h.Value) == len(http.TimeFormat) // Parse takes any fraction of a second
	case h.Is("Content-Length"):
		return h.Value == strconv.Itoa(bodyLength)
	}
	return false
}
