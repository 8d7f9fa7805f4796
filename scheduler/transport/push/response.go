package push

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http/httputil"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

const (
	maxResponseHead = 64 << 10
	maxKeptHeaders  = 8 << 10 // in bytes; Retry-After is kept beyond it
	maxInterim      = 16      // 1xx responses before the real one
	maxTrailers     = 32
	// maxDrain is the most body worth reading to keep the connection.
	maxDrain = 64 << 10
	// bodyPatience bounds the wait for a body: the outcome is known, and the lane has other work.
	bodyPatience = 2 * time.Second

	chunked = -1 // as fasthttp's ContentLength has it
)

// readHead parses the final response's head into x.response and keeps its header lines.
func (x *exchange) readHead() error {
	for range maxInterim + 1 {
		head, err := x.peekHead()
		if err != nil {
			return err
		}
		x.keepHeaders(head)
		x.status = statusOf(head)
		// After bare line feeds fasthttp would wait for more.
		x.framed = bytes.HasSuffix(head, []byte("\r\n\r\n")) && x.response.Read(x.reader) == nil
		if x.status >= 200 {
			return nil
		}
		if x.status < 100 || x.status == fasthttp.StatusSwitchingProtocols || !x.framed {
			return unreadable("the response has no usable HTTP status")
		}
	}
	return unreadable("the destination sends only informational (1xx) responses")
}

// statusOf returns the status in a head, or 0. fasthttp gives none when it dislikes
// any header, which would have a 200 sent again and again, and it reads 000 as 200.
func statusOf(head []byte) int {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	_, rest, _ := bytes.Cut(line, []byte(" "))
	digits, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	status, err := fasthttp.ParseUint(digits)
	if err != nil || len(digits) != 3 {
		return 0
	}
	return status
}

// peekHead waits for a whole head. fasthttp could, but it hides why a read failed.
func (x *exchange) peekHead() ([]byte, error) {
	for lineStart, seen := 0, 0; ; {
		if _, err := x.reader.Peek(seen + 1); errors.Is(err, bufio.ErrBufferFull) {
			return nil, unreadable("the response's headers are over 64 KiB")
		} else if err != nil {
			return nil, err
		}
		x.heard = true
		data, _ := x.reader.Peek(x.reader.Buffered())
		if n := min(len(data), len("HTTP/")); string(data[:n]) != "HTTP/"[:n] {
			return nil, unreadable("the answer is not HTTP; check the URL's scheme and port")
		}
		for seen < len(data) {
			end := bytes.IndexByte(data[seen:], '\n')
			if end < 0 {
				seen = len(data)
				break
			}
			seen += end + 1
			if line := string(data[lineStart:min(seen, lineStart+2)]); line == "\r\n" || line == "\n" {
				return data[:seen], nil
			}
			lineStart = seen
		}
	}
}

func (x *exchange) keepHeaders(head []byte) {
	const retryAfter = "Retry-After:"
	_, lines, _ := bytes.Cut(head, []byte("\n"))
	x.kept = x.kept[:0]
	if len(lines) <= maxKeptHeaders {
		x.kept = append(x.kept, lines...)
		return
	}
	for line := range bytes.Lines(lines) {
		limit := maxKeptHeaders
		if bytes.EqualFold(line[:min(len(line), len(retryAfter))], []byte(retryAfter)) {
			limit += 128
		}
		if len(x.kept)+len(line) <= limit {
			x.kept = append(x.kept, line...)
		}
	}
}

// readBody keeps the start of the body, and reports whether it read the response to its end.
func (x *exchange) readBody(conn *connection) bool {
	if !x.framed {
		return false
	}
	length := x.response.ContentLength()
	if length == 0 || x.status == fasthttp.StatusNoContent || x.status == fasthttp.StatusNotModified {
		return true
	}
	if bytes.HasPrefix(x.head, []byte("HEAD ")) {
		return false // some servers send the body anyway, and it must not pass for the next response
	}
	if length < 0 || length > x.reader.Buffered() {
		if soon := time.Now().Add(bodyPatience); soon.Before(x.deadline) {
			_ = conn.SetReadDeadline(soon)
		}
	}
	switch {
	case length == chunked:
		body := httputil.NewChunkedReader(x.reader)
		err := x.keepBody(body, transport.MaxResponseBody)
		if err == nil {
			_, err = io.CopyN(io.Discard, body, maxDrain)
		}
		return errors.Is(err, io.EOF) && x.skipTrailers()
	case length < 0: // ends when the connection does
		_ = x.keepBody(x.reader, transport.MaxResponseBody)
		return false
	}
	keep := min(length, transport.MaxResponseBody)
	if x.keepBody(x.reader, keep) != nil || length > maxDrain {
		return false
	}
	_, err := x.reader.Discard(length - keep)
	return err == nil
}

// keepBody keeps up to n bytes. Unlike io.ReadFull it leaves io.EOF for a clean end alone.
func (x *exchange) keepBody(body io.Reader, n int) (err error) {
	end := len(x.kept) + n
	x.kept = slices.Grow(x.kept, n)
	for len(x.kept) < end && err == nil {
		n, err = body.Read(x.kept[len(x.kept):end])
		x.kept = x.kept[:len(x.kept)+n]
	}
	return err
}

func (x *exchange) skipTrailers() bool {
	for range maxTrailers + 1 {
		line, err := x.reader.ReadSlice('\n')
		if err != nil || string(line) == "\r\n" {
			return err == nil
		}
	}
	return false
}

// result copies the evidence out in two allocations: its bytes, and the list of headers.
func (x *exchange) result(headSize int) transport.Result {
	result := transport.Result{Status: x.status}
	evidence := append(make([]byte, 0, len(x.kept)), x.kept...)
	if len(evidence) > headSize {
		result.Body = evidence[headSize:]
	}
	lines := unsafe.String(unsafe.SliceData(evidence), headSize) // nothing else can reach these bytes
	result.Headers = make(webhook.Headers, 0, strings.Count(lines, "\n"))
	for line := range strings.Lines(lines) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			result.Headers = append(result.Headers, webhook.Header{Name: name, Value: strings.TrimSpace(value)})
		}
	}
	return result
}
