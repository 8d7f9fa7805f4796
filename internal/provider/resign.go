package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
)

// What is here serves the schemes whose new signature takes more than a new header.

const (
	hubSpotOldSignature = "X-HubSpot-Signature"
	hubSpotOldVersion   = "X-HubSpot-Signature-Version"
)

func replaceBody(out *webhook.Request, body string) {
	out.Body = asBytes(body)
	out.Headers.DeleteDigests()
}

// replaceInBody has k sign what a signature in the body signs, and changes no other byte.
func (s *scheme) replaceInBody(out *webhook.Request, k *key) {
	m := s.read(out, "")
	signature := s.compute(k, &m)
	if strings.Contains(m.signatures, signature) {
		return
	}
	body := out.Body
	for old := range strings.FieldsSeq(m.signatures) {
		if len(old) == len(signature) {
			body = bytes.ReplaceAll(body, []byte(old), []byte(signature))
		}
	}
	replaceBody(out, asString(body))
}

// renewHubSpot rewrites the v1 or v2 signature that comes beside v3. HubSpot's SDK checks v1 unless told otherwise.
func renewHubSpot(out *webhook.Request, k *key, url string) bool {
	signed := sha256.New()
	signed.Write(k.material)
	switch out.Headers.Get(hubSpotOldVersion) {
	case "v1":
	case "v2":
		signed.Write([]byte(out.Method + url))
	default:
		return false
	}
	signed.Write(out.Body)
	out.Headers.Set(hubSpotOldSignature, hex.EncodeToString(signed.Sum(nil)))
	return true
}

const (
	linearTimestampHeader = "Linear-Timestamp"
	// linearRetries covers Linear's retries, which come 1 minute, 1 hour and 6 hours apart.
	linearRetries = 8 * time.Hour
	// linearFresh is the age up to which a body goes as it came. It leaves most of
	// the SDK's 60 seconds for the attempt and for the destination's clock.
	linearFresh = 15 * time.Second
)

// restamp gives out a body that differs only in the digits of its timestamp, unless that is fresh or absent.
// Linear's SDK reads the time from the body, and some versions from a header.
func (s *scheme) restamp(out *webhook.Request, now time.Time) {
	old := jsonValue(out.Body, s.bodyTimestamp[0].path)
	if old.Type != gjson.Number {
		return
	}
	stamp := old.Raw
	if at, ok := s.timeFormat.parse(stamp); !ok || now.Sub(at).Abs() > linearFresh {
		stamp = s.timeFormat.format(now)
		replaceBody(out, withJSON(asString(out.Body), stamp, s.bodyTimestamp[0].keys...))
	}
	if _, present := out.Headers.Lookup(linearTimestampHeader); present {
		out.Headers.Set(linearTimestampHeader, stamp)
	}
}
