package push

import (
	"slices"
	"strconv"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

// tlsRecord is the most that TLS sends at once.
const tlsRecord = 16 << 10

// prepare puts m into x as it will go on the wire.
func (c *client) prepare(x *exchange, m *transport.Message) {
	// Written line by line, since fasthttp's header would merge, move and invent some.
	head := append(append(append(append(x.head[:0], m.Method...), ' '), c.target.with(m.Query)...), " HTTP/1.1\r\n"...)
	if !has(m.Headers, "Host") {
		head = appendHeader(head, "Host", c.host)
	}
	if c.authorization != "" && !has(m.Headers, "Authorization") {
		head = appendHeader(head, "Authorization", c.authorization)
	}
	for _, header := range m.Headers {
		if sendable(header) {
			head = appendHeader(head, header.Name, header.Value)
		}
	}
	if len(m.Body) > 0 || m.Method != fasthttp.MethodGet && m.Method != fasthttp.MethodHead {
		head = appendHeader(head, "Content-Length", strconv.Itoa(len(m.Body)))
	}
	head = append(head, "\r\n"...)
	x.head, x.body = head, m.Body
}

func appendHeader(head []byte, name, value string) []byte {
	return append(append(append(append(head, name...), ": "...), value...), "\r\n"...)
}

// sendable is false for a header that could change how the request is read. It is
// left out, since refusing the message over it would keep the event away for ever.
func sendable(h webhook.Header) bool {
	return httpguts.ValidHeaderFieldName(h.Name) && httpguts.ValidHeaderFieldValue(h.Value) &&
		!h.Is("Content-Length") && !h.Is("Transfer-Encoding")
}

func has(headers webhook.Headers, name string) bool {
	return slices.ContainsFunc(headers, func(h webhook.Header) bool { return h.Is(name) && sendable(h) })
}

// write sends head and body in one system call where it can.
func (x *exchange) write(conn *connection) error {
	if conn.Conn != conn.socket && len(x.head)+len(x.body) <= tlsRecord {
		// TLS has no gathered write, and a second record costs more than this copy.
		whole := append(x.head, x.body...) //nolint:gocritic // head keeps its length for a second try
		x.head = whole[:len(x.head)]
		_, err := conn.Write(whole)
		return err
	}
	x.parts = [2][]byte{x.head, x.body}
	x.vector = x.parts[:]
	_, err := x.vector.WriteTo(conn.Conn)
	return err
}
