package provider

import (
	"fmt"
	"strings"

	"holdfast/internal/webhook"
)

// unexplained says what was expected, when no experiment found the cause.
func (q *inquiry) unexplained() Diagnosis {
	v := q.source
	switch {
	case v.bare && q.reason == SignatureMissing:
		return diagnosisf(CauseMissing,
			"The %s is missing. Give the sender the secret, and check that no proxy removes it.", v.credential)
	case v.bare:
		return diagnosisf(CauseMismatch,
			"The %s does not hold any of this source's secrets. Enter the same secret in both places.", v.credential)
	case q.reason == SignatureMissing && v.credential != nil && v.credential.header != "" &&
		(q.CredentialHash != "" || q.req.Headers.Get(v.credential.header) != ""):
		return diagnosisf(CauseMissing, "The request has a secret token but its signature is missing, "+
			"and a source with a signing token accepts only signatures. "+
			"Add the signing token to the webhook, or list the secret token alone.")
	case q.reason == SignatureMissing:
		return diagnosisf(CauseMissing, "The %s is missing. Check that a secret is set at the provider and that no "+
			"proxy removes the signature.", v.proofPlace())
	case q.reason == SignatureMalformed:
		return Diagnosis{CauseMalformed, v.scheme.malformation(q.req, v.signedURL(q.req), v.keys[0])}
	}
	text := "The signature is well formed but does not match any of this source's secrets. " +
		"Most often the secret is wrong or belongs to " +
		"another endpoint or mode: copy it from the provider again. Otherwise something changed the body on the way."
	if v.scheme.signsURL() {
		text += fmt.Sprintf(" The URL is signed too, so the provider must be calling exactly %q.",
			v.publicURL+label(q.req.Path))
	}
	if q.budget < 0 {
		text += " The body is too large to try every other explanation."
	}
	return Diagnosis{CauseMismatch, text}
}

func (c *credential) String() string {
	var places []string
	switch {
	case c.kind == basic:
		places = append(places, `"Authorization: Basic" header`)
	case c.kind == bearer:
		places = append(places, `"Authorization: Bearer" header`)
	case c.header != "":
		places = append(places, c.header+" header")
	}
	if c.query != "" {
		places = append(places, fmt.Sprintf("%q query parameter", c.query))
	}
	return strings.Join(places, " or ")
}

// proofPlace says where the source looks for a signature or credential.
func (v *Verifier) proofPlace() string {
	switch {
	case v.bare:
		return v.credential.String()
	case v.scheme.readBody != nil:
		return "signature in the body"
	case v.scheme.itemized:
		return v.scheme.signature[0] + " header or the hmacSignature of an item"
	}
	return v.scheme.signature[0] + " header"
}

// malformation says which part of the signature could not be read.
func (s *scheme) malformation(req *webhook.Request, url string, k *key) string {
	m := s.read(req, url)
	_, timeOK := s.timeFormat.parse(m.timestamp)
	switch {
	case s.readBody != nil:
		return "The body's timestamp, token or signature is missing or unreadable."
	case s.itemized && m.signatures == "":
		return "An item in the body repeats a signed field, or its hmacSignature is not base64."
	case s.timestamp != nil && !timeOK:
		return fmt.Sprintf("The %s header is missing or is not a timestamp. Check that no proxy removes it.",
			s.timestamp[0])
	case s.id != nil && m.id == "":
		return fmt.Sprintf("The %s header, which is signed, is missing. Check that no proxy removes it.", s.id[0])
	}
	if s.cover != nil {
		var reason Reason
		if m, reason = s.cover(req, m); reason != "" {
			return "The body and its Content-Type are not in a form that the provider signs. " +
				"Check that no proxy changes the Content-Type or the query."
		}
	}
	format := fmt.Sprintf("%s<HMAC-%s in %s>", s.prefix, strings.ReplaceAll(m.algorithm.String(), "-", ""), s.encoding)
	if k.kind == publicKey {
		format = fmt.Sprintf("%s<signature in %s>", s.publicPrefix, s.encoding)
	}
	if s.timestampEntry != "" {
		format = s.timestampEntry + "<seconds>" + s.separator + format
	}
	return fmt.Sprintf("The %s header is malformed: it should read %s. Check the source's provider and its settings.",
		s.signature[0], format)
}
