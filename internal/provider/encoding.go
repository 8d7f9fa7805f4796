package provider

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// asBytes and asString share memory with their argument, so that a body is
// hashed and searched without a copy. Neither side may be written to.
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// maxSignatureText bounds an encoded signature; the longest is 128 hex digits.
const maxSignatureText = 128

// encoding is a way to write a signature as text.
type encoding uint8

const (
	inHex encoding = iota
	inBase64
	inBase64URL
)

func (e encoding) String() string { return [...]string{"hex", "base64", "base64url"}[e] }

func (e encoding) encode(signature []byte) string {
	switch e {
	case inBase64:
		return base64.StdEncoding.EncodeToString(signature)
	case inBase64URL:
		return base64.RawURLEncoding.EncodeToString(signature)
	default:
		return hex.EncodeToString(signature)
	}
}

// decode returns the bytes of text, in buf, or nil if text is not a signature.
func (e encoding) decode(buf *[maxSignatureText]byte, text string) []byte {
	if len(text) > len(buf) {
		return nil
	}
	var n int
	var err error
	switch e {
	case inBase64:
		n, err = base64.RawStdEncoding.Decode(buf[:], asBytes(strings.TrimRight(text, "=")))
	case inBase64URL:
		n, err = base64.RawURLEncoding.Decode(buf[:], asBytes(strings.TrimRight(text, "=")))
	default:
		n, err = hex.Decode(buf[:], asBytes(text))
	}
	if err != nil {
		return nil
	}
	return buf[:n]
}

// timeFormat is a way to write a timestamp as text.
type timeFormat uint8

const (
	unixSeconds timeFormat = iota
	unixMillis
	rfc3339
	anyTime // whichever of the others the sender uses
)

// of resolves anyTime to the format that text is in.
func (f timeFormat) of(text string) timeFormat {
	switch {
	case f != anyTime:
		return f
	case strings.Contains(text, ":"):
		return rfc3339
	case len(text) > 11: // seconds will not need 12 digits before the year 5000
		return unixMillis
	}
	return unixSeconds
}

func (f timeFormat) parse(text string) (time.Time, bool) {
	f = f.of(text)
	if f == rfc3339 {
		t, err := time.Parse(time.RFC3339Nano, text)
		return t, err == nil
	}
	n, err := strconv.ParseUint(text, 10, 60)
	if f == unixMillis {
		return time.UnixMilli(int64(n)), err == nil
	}
	return time.Unix(int64(n), 0), err == nil
}

func (f timeFormat) format(t time.Time) string {
	switch f {
	case rfc3339:
		return t.UTC().Format(time.RFC3339Nano)
	case unixMillis:
		return strconv.FormatInt(t.UnixMilli(), 10)
	default:
		return strconv.FormatInt(t.Unix(), 10)
	}
}
