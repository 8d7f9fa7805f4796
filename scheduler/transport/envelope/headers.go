package envelope

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"holdfast/internal/webhook"
)

const (
	// orderHeader lists the names under which the request's own headers travel,
	// since brokers keep headers in a map.
	orderHeader = "Holdfast-Header-Order"
	// escapedHeader carries a header that cannot travel as it is, as form-encoded name=value.
	escapedHeader = "Holdfast-Escaped"

	maxNameBytes = 255 // AMQP's limit
)

// field is one part of an Envelope in header form. An empty value is not sent.
type field struct {
	name string
	get  func(*Envelope) string
	set  func(*Envelope, string)
}

func textField(name string, at func(*Envelope) *string) field {
	return field{name, func(e *Envelope) string { return *at(e) }, func(e *Envelope, s string) { *at(e) = s }}
}

func flagField(name string, at func(*Envelope) *bool) field {
	get := func(e *Envelope) string {
		if *at(e) {
			return "true"
		}
		return ""
	}
	return field{name, get, func(e *Envelope, s string) { *at(e) = s == "true" }}
}

var fields = []field{
	textField(webhook.RequestIDHeader, func(e *Envelope) *string { return &e.RequestID }),
	textField("Holdfast-Delivery-Id", func(e *Envelope) *string { return &e.DeliveryID }),
	textField("Holdfast-Source", func(e *Envelope) *string { return &e.Source }),
	textField("Holdfast-Connection", func(e *Envelope) *string { return &e.Connection }),
	textField("Holdfast-Event-Id", func(e *Envelope) *string { return &e.EventID }),
	textField("Holdfast-Event-Type", func(e *Envelope) *string { return &e.EventType }),
	textField("Holdfast-Order-Key", func(e *Envelope) *string { return &e.OrderKey }),
	textField("Holdfast-Public-Url", func(e *Envelope) *string { return &e.PublicURL }),
	textField("Holdfast-Method", func(e *Envelope) *string { return &e.Method }),
	textField("Holdfast-Path", func(e *Envelope) *string { return &e.Path }),
	textField("Holdfast-Query", func(e *Envelope) *string { return &e.Query }),
	flagField("Holdfast-Replay", func(e *Envelope) *bool { return &e.Replay }),
	flagField("Holdfast-Transformed", func(e *Envelope) *bool { return &e.Transformed }),
	flagField("Holdfast-Credential-Removed", func(e *Envelope) *bool { return &e.CredentialRemoved }),
	{
		"Holdfast-Attempt",
		func(e *Envelope) string { return strconv.Itoa(e.Attempt) },
		func(e *Envelope, s string) { e.Attempt, _ = strconv.Atoi(s) },
	},
	{
		"Holdfast-Received-At",
		func(e *Envelope) string { return e.ReceivedAt.UTC().Format(time.RFC3339Nano) },
		// A bad time stays zero, which checkComplete reports.
		func(e *Envelope, s string) { e.ReceivedAt, _ = time.Parse(time.RFC3339Nano, s) },
	},
}

// ToHeaders returns the headers that carry everything in e but its body. Those
// that a broker would obey, by the given test, are escaped. Request headers named
// like the form's own are left out: only e's fields speak under those names.
func ToHeaders(e *Envelope, obeyed func(name string) bool) webhook.Headers {
	out := make(webhook.Headers, 0, len(e.Headers)+len(fields)+1)
	order := make([]string, 0, len(e.Headers))
	for _, h := range e.Headers {
		if isOwn(h) {
			continue
		}
		if !isPlainName(h.Name) || !IsPlainValue(h.Value) || obeyed(h.Name) {
			h = escape(h)
		}
		out = append(out, h)
		order = append(order, h.Name)
	}
	if len(order) > 0 {
		out = append(out, webhook.Header{Name: orderHeader, Value: strings.Join(order, ",")})
	}
	for _, f := range fields {
		h := webhook.Header{Name: f.name, Value: f.get(e)}
		if !IsPlainValue(h.Value) {
			h = escape(h)
		}
		if h.Value != "" {
			out = append(out, h)
		}
	}
	return out
}

// FromHeaders undoes ToHeaders, given the values under each name in their order.
// It ignores headers that were added on the way, and uses the map up.
func FromHeaders(headers map[string][]string, body []byte) (Envelope, error) {
	take := func(name string) (value string, found bool) {
		values := headers[name]
		if len(values) == 0 {
			return "", false
		}
		headers[name] = values[1:]
		return values[0], true
	}
	var e Envelope
	if order, found := take(orderHeader); found {
		for name := range strings.SplitSeq(order, ",") {
			h := webhook.Header{Name: name}
			if h.Value, found = take(name); found && name == escapedHeader {
				h, found = unescape(h.Value)
			}
			if !found {
				return Envelope{}, errors.New("a header listed in " + orderHeader + " is missing or damaged")
			}
			e.Headers = append(e.Headers, h)
		}
	}
	for _, escaped := range headers[escapedHeader] {
		h, ok := unescape(escaped)
		if !ok {
			return Envelope{}, errors.New("a " + escapedHeader + " header is damaged")
		}
		headers[h.Name] = []string{h.Value}
	}
	for _, f := range fields {
		value, _ := take(f.name)
		f.set(&e, value)
	}
	if err := checkComplete(&e); err != nil {
		return Envelope{}, err
	}
	e.Body = body
	return e, nil
}

func isOwn(h webhook.Header) bool {
	return h.Is(orderHeader) || h.Is(escapedHeader) ||
		slices.ContainsFunc(fields, func(f field) bool { return h.Is(f.name) })
}

func isPlainName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && r != '-' && r != '_' && r != '.'
	})
}

// IsPlainValue reports whether every broker and client hands value on unchanged in a header.
func IsPlainValue(value string) bool {
	return utf8.ValidString(value) && len(strings.TrimSpace(value)) == len(value) &&
		!strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f })
}

func escape(h webhook.Header) webhook.Header {
	return webhook.Header{Name: escapedHeader, Value: url.QueryEscape(h.Name) + "=" + url.QueryEscape(h.Value)}
}

func unescape(escaped string) (h webhook.Header, ok bool) {
	name, value, found := strings.Cut(escaped, "=")
	name, nameErr := url.QueryUnescape(name)
	value, valueErr := url.QueryUnescape(value)
	return webhook.Header{Name: name, Value: value}, found && nameErr == nil && valueErr == nil
}
