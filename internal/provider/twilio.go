package provider

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

const (
	twilioBodyHash = "bodySHA256"
	// maxTwilioFields bounds the sorting that a stranger can ask for. Twilio sends a few dozen.
	maxTwilioFields = 10_000
)

// coverTwilio picks the algorithm, and replaces the body with what Twilio signs
// after the URL: a form's sorted fields, or nothing.
func coverTwilio(req *webhook.Request, m message) (message, Reason) {
	m.algorithm = crypto.SHA1
	for setting := range strings.SplitSeq(req.Headers.Get("X-Twilio-Webhooks-Signature-Settings"), ",") {
		if strings.TrimSpace(setting) == "algorithm=HMAC_SHA256" {
			m.algorithm = crypto.SHA256
		}
	}
	_, query, _ := strings.Cut(m.url, "?")
	statedHash, hashed := rawParam(query, twilioBodyHash)
	switch {
	case hashed:
		m.body = ""
		if !strings.EqualFold(statedHash, hashBody(req.Body)) {
			return m, SignatureMismatch
		}
	case m.body == "":
	case !isForm(req) || strings.Count(m.body, "&") >= maxTwilioFields:
		return m, SignatureMalformed
	default:
		m.body, m.fields = "", sortedFields(m.body)
	}
	return m, ""
}

func hashBody(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// sortedFields returns a form's fields in order of name. A repeated name has its distinct values in order.
func sortedFields(form string) []payload.Field {
	fields := payload.SplitQuery(form)
	slices.SortFunc(fields, func(a, b payload.Field) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
	})
	return slices.Compact(fields)
}

// twilioURLs lists what Twilio's own SDK also tries: the URL with its port
// dropped or added, and both again with the query escaped afresh.
func twilioURLs(full string) []string {
	before, host, after := splitURL(full)
	otherHost := host + ":443"
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		otherHost = host[:colon]
	} else if before == "http://" {
		otherHost = host + ":80"
	}
	urls := []string{before + otherHost + after}

	path, query, _ := strings.Cut(after, "?")
	var pairs []string
	for name, raw := range params(query) {
		pairs = append(pairs, escapeLikeNode(name)+"="+escapeLikeNode(payload.Unescape(raw)))
	}
	if escaped := strings.Join(pairs, "&"); escaped != query {
		urls = append(urls, before+host+path+"?"+escaped, before+otherHost+path+"?"+escaped)
	}
	return urls
}

func escapeLikeNode(text string) string { return nodeEscapes.Replace(url.QueryEscape(text)) }

var nodeEscapes = strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

// bindBody puts the hash of a body that is not a form into the query, both of
// out and of the URL that out goes to, and returns that URL.
func (s *scheme) bindBody(out *webhook.Request, full string) string {
	base, query, _ := strings.Cut(full, "?")
	stated, hashed := rawParam(query, s.bodyHashParam)
	if !hashed && (len(out.Body) == 0 || isForm(out)) {
		return full
	}
	hash := hashBody(out.Body)
	if stated == hash {
		return full
	}
	out.Query = withParam(out.Query, s.bodyHashParam, hash)
	return base + "?" + withParam(query, s.bodyHashParam, hash)
}
