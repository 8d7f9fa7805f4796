package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"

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
