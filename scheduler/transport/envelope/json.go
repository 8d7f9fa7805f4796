package envelope

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
)

type jsonForm struct {
	Lease             string    `json:"lease"`
	DeliveryID        string    `json:"delivery_id"`
	RequestID         string    `json:"request_id"`
	Attempt           int       `json:"attempt"`
	Source            string    `json:"source"`
	Connection        string    `json:"connection"`
	ReceivedAt        time.Time `json:"received_at"`
	Replay            bool      `json:"replay"`
	Transformed       bool      `json:"transformed"`
	CredentialRemoved bool      `json:"credential_removed"`
	senderText
	// Exact repeats senderText in base64 when some of it is not UTF-8, so that
	// no field ever changes its type under a consumer.
	Exact *senderText `json:"exact,omitempty"`
	Body  []byte      `json:"body"`
}

// senderText is what a sender chose, and so may hold any bytes.
type senderText struct {
	EventID   string      `json:"event_id"`
	EventType string      `json:"event_type"`
	OrderKey  string      `json:"order_key"`
	PublicURL string      `json:"public_url"`
	Method    string      `json:"method"`
	Path      string      `json:"path"`
	Query     string      `json:"query"`
	Headers   [][2]string `json:"headers"`
}

func textOf(e *Envelope, encode func(string) string) senderText {
	text := senderText{
		EventID: encode(e.EventID), EventType: encode(e.EventType), OrderKey: encode(e.OrderKey),
		PublicURL: encode(e.PublicURL), Method: encode(e.Method), Path: encode(e.Path), Query: encode(e.Query),
		Headers: make([][2]string, len(e.Headers)),
	}
	for i, h := range e.Headers {
		text.Headers[i] = [2]string{encode(h.Name), encode(h.Value)}
	}
	return text
}

// WriteJSON writes e as one JSON object and a newline, or nothing at all.
func WriteJSON(w io.Writer, lease string, e *Envelope) error {
	allUTF8 := true
	form := jsonForm{
		Lease: lease, DeliveryID: e.DeliveryID, RequestID: e.RequestID, Attempt: e.Attempt,
		Source: e.Source, Connection: e.Connection, ReceivedAt: e.ReceivedAt.UTC(),
		Replay: e.Replay, Transformed: e.Transformed, CredentialRemoved: e.CredentialRemoved,
		senderText: textOf(e, func(s string) string {
			allUTF8 = allUTF8 && utf8.ValidString(s)
			return s
		}),
		Body: e.Body,
	}
	if !allUTF8 {
		form.Exact = new(textOf(e, func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }))
	}
	if form.Body == nil {
		form.Body = []byte{} // "" and not null
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(&form)
}

// ReadJSON reads what WriteJSON wrote. The result shares no memory with object,
// so keeping one delivery does not keep its whole batch.
//
// It uses gjson, which reads a reply with a 2 KB delivery in 17 µs where encoding/json
// takes 36. The difference is about a tenth of what an event costs in the relay benchmark.
func ReadJSON(object gjson.Result) Delivery {
	var (
		d     Delivery
		exact gjson.Result
		errs  []error
	)
	unbase64 := func(s string) []byte {
		decoded, err := base64.StdEncoding.DecodeString(s)
		if err != nil {
			errs = append(errs, errors.New("a field is not base64"))
		}
		return decoded
	}
	for key, value := range object.ForEach {
		switch key.Str {
		case "lease":
			d.Lease = strings.Clone(value.Str)
		case "delivery_id":
			d.DeliveryID = strings.Clone(value.Str)
		case "request_id":
			d.RequestID = strings.Clone(value.Str)
		case "attempt":
			d.Attempt = int(value.Int())
		case "source":
			d.Source = strings.Clone(value.Str)
		case "connection":
			d.Connection = strings.Clone(value.Str)
		case "received_at":
			d.ReceivedAt = value.Time()
		case "replay":
			d.Replay = value.Bool()
		case "transformed":
			d.Transformed = value.Bool()
		case "credential_removed":
			d.CredentialRemoved = value.Bool()
		case "exact":
			exact = value
		case "body":
			d.Body = unbase64(value.Str)
		default:
			readText(&d.Envelope, key.Str, value, strings.Clone)
		}
	}
	for key, value := range exact.ForEach {
		readText(&d.Envelope, key.Str, value, func(s string) string { return string(unbase64(s)) })
	}
	if d.Body == nil {
		errs = append(errs, errors.New("it has no body"))
	}
	if errs = append(errs, checkComplete(&d.Envelope)); errs[0] != nil {
		return Delivery{Lease: d.Lease, Unreadable: errs[0]}
	}
	return d
}

func readText(e *Envelope, key string, value gjson.Result, decode func(string) string) {
	switch key {
	case "event_id":
		e.EventID = decode(value.Str)
	case "event_type":
		e.EventType = decode(value.Str)
	case "order_key":
		e.OrderKey = decode(value.Str)
	case "public_url":
		e.PublicURL = decode(value.Str)
	case "method":
		e.Method = decode(value.Str)
	case "path":
		e.Path = decode(value.Str)
	case "query":
		e.Query = decode(value.Str)
	case "headers":
		e.Headers = slices.Grow(e.Headers[:0], 16)
		for _, pair := range value.ForEach {
			var h webhook.Header
			for i, part := range pair.ForEach {
				if i.Num == 0 {
					h.Name = decode(part.Str)
				} else {
					h.Value = decode(part.Str)
				}
			}
			e.Headers = append(e.Headers, h)
		}
	}
}

func checkComplete(e *Envelope) error {
	if e.DeliveryID == "" || e.Method == "" || e.ReceivedAt.IsZero() {
		return errors.New("it lacks the delivery ID, method or time of arrival that Holdfast sends")
	}
	return nil
}
