package provider

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/webhook"
)

const (
	twilioBodyHash = "bodySHA256"
	// maxTwilioFields bounds the sorting that a stranger can ask for. Twilio sends a few dozen.
	maxTwilioFields = 10_000
)

// formBuffer has room for the fields of all but the largest forms.
type formBuffer [8 << 10]byte

var formBuffers = sync.Pool{New: func() any { return new(formBuffer) }}

// release ends the use of m's body.
func (m *message) release() {
	if m.buffer != nil {
		formBuffers.Put(m.buffer)
	}
}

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
	claimedHash, hashed := rawParam(query, twilioBodyHash)
	switch {
	case hashed:
		m.body = ""
		if !strings.EqualFold(claimedHash, hashBody(req.Body)) {
			return m, SignatureMismatch
		}
	case m.body == "":
	case !isForm(req) || len(m.body) >= maxTwilioFields && strings.Count(m.body, "&") >= maxTwilioFields:
		return m, SignatureMalformed
	default:
		m.buffer = formBuffers.Get().(*formBuffer)
		m.body = asString(appendSortedFields(m.buffer[:0], m.body))
	}
	return m, ""
}

func hashBody(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

type formField struct{ name, value string }

// appendSortedFields joins names and values in order of name. A repeated name has its distinct values in order.
func appendSortedFields(joined []byte, form string) []byte {
	// Integers sort several times as fast as names. Each is the start of a name, then the field's index.
	const indexBits = 16 // enough for maxParams
	fields, order := make([]formField, 0, 48), make([]uint64, 0, 48)
	for name, raw := range params(form) {
		var start [8]byte
		copy(start[:8-indexBits/8], name)
		order = append(order, binary.BigEndian.Uint64(start[:])|uint64(len(fields)))
		fields = append(fields, formField{name, raw})
	}
	slices.Sort(order)
	joined = slices.Grow(joined, len(form))
	for alike := make([]formField, 0, 8); len(order) > 0; order, alike = order[len(alike):], alike[:0] {
		for _, entry := range order {
			if entry>>indexBits != order[0]>>indexBits {
				break
			}
			alike = append(alike, fields[uint16(entry)])
		}
		if len(alike) == 1 {
			joined = appendUnescaped(append(joined, alike[0].name...), alike[0].value)
		} else {
			joined = appendAlikeFields(joined, alike)
		}
	}
	return joined
}

func appendAlikeFields(joined []byte, fields []formField) []byte {
	for i := range fields {
		fields[i].value = unescape(fields[i].value)
	}
	slices.SortFunc(fields, func(a, b formField) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.value, b.value))
	})
	for _, f := range slices.Compact(fields) {
		joined = append(append(joined, f.name...), f.value...)
	}
	return joined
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
		pairs = append(pairs, escapeLikeNode(name)+"="+escapeLikeNode(unescape(raw)))
	}
	if escaped := strings.Join(pairs, "&"); escaped != query {
		urls = append(urls, before+host+path+"?"+escaped, before+otherHost+path+"?"+escaped)
	}
	return urls
}

func escapeLikeNode(text string) string { return nodeEscapes().Replace(url.QueryEscape(text)) }

var nodeEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
})

// bindBody puts the hash of a body that is not a form into the query, both of
// out and of the URL that out goes to, and returns that URL.
func (s *scheme) bindBody(out *webhook.Request, full string) string {
	base, query, _ := strings.Cut(full, "?")
	claimed, hashed := rawParam(query, s.bodyHashParam)
	if !hashed && (len(out.Body) == 0 || isForm(out)) {
		return full
	}
	hash := hashBody(out.Body)
	if claimed == hash {
		return full
	}
	out.Query = withParam(out.Query, s.bodyHashParam, hash)
	return base + "?" + withParam(query, s.bodyHashParam, hash)
}
