package push

import (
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
	h := &x.request
	h.Reset()
	h.DisableNormalizing()
	h.DisableSpecialHeader() // or fasthttp would merge, move and invent headers
	h.SetMethod(m.Method)
	h.SetRequestURI(c.target.with(m.Query))
	if !has(m.Headers, "Host") {
		h.Add("Host", c.host)
	}
	if c.authorization != "" && !has(m.Headers, "Authorization") {
		h.Add("Authorization", c.authorization)
	}
	for _, header := range m.Headers {
		if sendable(header) {
			h.Add(header.Name, header.Value)
		}
	}
	if len(m.Body) > 0 || m.Method != fasthttp.MethodGet && m.Method != fasthttp.MethodHead {
		x.head = strconv.AppendInt(x.head[:0], int64(len(m.Body)), 10)
		h.AddBytesV("Content-Length", x.head)
	}
	x.head, x.body = h.AppendBytes(x.head[:0]), m.Body
}

// sendable is false for a header that could change how the request is read. It is
// left out, since refusing the message over it would keep the event away for ever.
func sendable(h webhook.Header) bool {
	return httpguts.ValidHeaderFieldName(h.Name) && httpguts.ValidHeaderFieldValue(h.Value) &&
		!h.Is("Content-Length") && !h.Is("Transfer-Encoding")
}

func has(headers webhook.Headers, name string) bool {
	for _, h := range headers {
		if h.Is(name) && sendable(h) {
			return true
		}
	}
	return false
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
