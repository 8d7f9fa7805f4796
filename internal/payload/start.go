package payload

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"holdfast/internal/webhook"
)

// Start returns up to limit bytes of a body without its compression. The body may have been cut off,
// and what cannot then be decompressed is left out. The result may share the body's memory.
func Start(headers webhook.Headers, body []byte, limit int64) string {
	open := decompressor(strings.ToLower(headers.Get("Content-Encoding")))
	if open == nil {
		return asString(body)
	}
	defer takeTurn(smallTurns)()
	var start []byte
	if decoder, err := open(bytes.NewReader(body)); err == nil {
		start, _ = io.ReadAll(io.LimitReader(decoder, limit)) // as far as it goes
		decoder.Close()
	}
	if len(start) == 0 && utf8.Valid(body) { // the header was wrong
		return asString(body)
	}
	return asString(start)
}
