package provider

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"holdfast/internal/payload"
	"holdfast/internal/webhook"
)

const (
	// maxMailgunParts bounds the parts of an e-mail that are passed over in search of the signature.
	maxMailgunParts = 10_000
	secondsInDay    = 24 * 60 * 60
	mailgunIDPath   = "event-data.id"
)

// readMailgun finds the timestamp, the one-time token (the message's id) and
// the signature in JSON, a form or a multipart form.
func readMailgun(req *webhook.Request) message {
	switch {
	case looksLikeJSON(req.Body):
		return readMailgunJSON(jsonValue(req.Body, "signature"))
	case isForm(req):
		text := func(name string) string { return param(asString(req.Body), name) }
		return message{timestamp: text("timestamp"), id: text("token"), signatures: text("signature")}
	}
	return readMailgunParts(req)
}

func readMailgunJSON(signature gjson.Result) message {
	text := func(key string) string { return payload.Scalar(signature.Get(key)) }
	m := message{timestamp: text("timestamp"), id: text("token"), signatures: text("signature")}
	if parent := text("parent-signature"); parent != "" {
		m.signatures += " " + parent
	}
	return m
}

func readMailgunParts(req *webhook.Request) message {
	var m message
	mediaType, parameters, err := mime.ParseMediaType(req.Headers.Get(contentType))
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") {
		return m
	}
	wanted := map[string]*string{"timestamp": &m.timestamp, "token": &m.id, "signature": &m.signatures}
	parts := multipart.NewReader(bytes.NewReader(req.Body), parameters["boundary"])
	for count := 0; len(wanted) > 0 && count < maxMailgunParts; count++ {
		next, err := parts.NextRawPart()
		if err != nil {
			break
		}
		if into := wanted[next.FormName()]; into != nil && next.FileName() == "" {
			value, _ := io.ReadAll(io.LimitReader(next, maxLabel)) // a value cut short will not verify
			*into = string(value)
			delete(wanted, next.FormName())
		}
	}
	return m
}

// mailgunKeys makes a repeated token a duplicate, whatever payload comes with it.
func mailgunKeys(req *webhook.Request) []string {
	if token := readMailgun(req).id; token != "" {
		return []string{hashedKey("token", token)}
	}
	return nil
}

// mailgunDay returns the day within which Mailgun's own event ID is unique.
func (v *Verifier) mailgunDay(req *webhook.Request, body *reading) uint64 {
	// The event's own time comes first, as a retry may be signed on the next day.
	seconds := gjson.Parse(body.find(v.eventTime, req)).Int()
	if seconds <= 0 {
		seconds, _ = strconv.ParseInt(readMailgun(req).timestamp, 10, 64)
	}
	return uint64(seconds / secondsInDay)
}

// signMailgun puts a signature with a new token into a JSON object or a form.
func (s *scheme) signMailgun(req *webhook.Request, k *key, now time.Time) {
	m := message{algorithm: crypto.SHA256, timestamp: s.timeFormat.format(now), id: rand.Text()}
	body := string(req.Body)
	for _, member := range [][2]string{{"signature", s.compute(k, &m)}, {"token", m.id}, {"timestamp", m.timestamp}} {
		if isForm(req) {
			body = withParam(body, member[0], member[1])
		} else if isJSONObject(req.Body) {
			body = withJSON(body, quoteJSON(member[1]), "signature", member[0])
		}
	}
	req.Body = []byte(body)
}
