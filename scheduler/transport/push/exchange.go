package push

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// lastLook is how long an answer that is already here may take to read once writing has timed out.
const lastLook = 50 * time.Millisecond

// exchange is one request and its response, with buffers that outlive it.
type exchange struct {
	timeout  time.Duration
	deadline time.Time

	head, body []byte // of the request; body is the message's own
	parts      [2][]byte
	vector     net.Buffers

	reader   *bufio.Reader
	response fasthttp.ResponseHeader
	status   int
	framed   bool   // fasthttp understood the headers, so it is known where the body ends
	kept     []byte // header lines of the response, then the start of its body
	heard    bool   // the destination has sent something
}

var exchanges = sync.Pool{New: func() any {
	return &exchange{reader: bufio.NewReaderSize(nil, maxResponseHead)}
}}

func (x *exchange) release() {
	x.body, x.parts = nil, [2][]byte{}
	x.reader.Reset(nil)
	exchanges.Put(x)
}

func (x *exchange) run(conn *connection) (result transport.Result, reusable bool) {
	x.heard = false
	x.reader.Reset(conn.Conn)
	_ = conn.SetDeadline(x.deadline) // fails only on a closed connection, and then so does the write
	// A destination may answer, with 413 say, and stop reading: look for that before blaming the write.
	writeErr := x.write(conn)
	stuck := writeErr != nil && dial.TimedOut(writeErr)
	if stuck {
		x.deadline = time.Now().Add(lastLook)
		_ = conn.SetReadDeadline(x.deadline)
	}
	if err := x.readHead(); err != nil {
		if stuck {
			return failed(transport.Timeout,
				"the destination did not take the whole request within "+x.timeout.String()), false
		}
		return x.readFailure(err), false
	}
	// The status stands, whatever becomes of the body.
	headSize := len(x.kept)
	complete := x.readBody(conn)
	return x.result(headSize), complete && writeErr == nil && !x.response.ConnectionClose() && x.reader.Buffered() == 0
}

// unreadable is a response that is not HTTP. It never quotes the response, which may echo the URL.
type unreadable string

func (u unreadable) Error() string { return string(u) }

func (x *exchange) readFailure(err error) transport.Result {
	if _, ok := errors.AsType[unreadable](err); ok {
		return failed(transport.BadResponse, err.Error())
	}
	switch cause := dial.Cause(err); {
	case dial.TimedOut(err):
		return failed(transport.Timeout, "no response within "+x.timeout.String())
	case strings.HasPrefix(cause, "tls: "): // TLS 1.3 refuses a client certificate only after the handshake
		return failed(transport.TLS, "reading the response: "+cause)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return failed(transport.Reset, "the destination closed the connection before it had answered")
	default:
		return failed(transport.Reset, "reading the response: "+cause)
	}
}

func failed(failure transport.Failure, detail string) transport.Result {
	return transport.Result{Failure: failure, Detail: detail, Reached: true}
}
