package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

// IOTimeout is how long the admin listener waits for a peer that makes no progress.
const IOTimeout = time.Minute

// ErrShuttingDown refuses a request, or ends a download, once the listener has begun to stop.
var ErrShuttingDown = wire.Errorf(wire.CodeUnavailable, "Holdfast is shutting down")

// Inert sets the headers of an answer that a browser must not run, frame or keep.
func Inert(c *fasthttp.RequestCtx, contentType string) {
	c.SetContentType(contentType)
	c.Response.Header.Set("X-Content-Type-Options", "nosniff")
	c.Response.Header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	c.Response.Header.Set("Cache-Control", "no-store")
}

// attach is Inert for an answer that a browser must only save.
func attach(c *fasthttp.RequestCtx, contentType string) {
	Inert(c, contentType)
	c.Response.Header.Set("Content-Disposition", "attachment")
}

func writeJSON[T any](c *fasthttp.RequestCtx, value T) error {
	Inert(c, "application/json")
	return json.NewEncoder(c).Encode(value)
}

// Refuse answers with an error, as JSON.
func (h *Handler) Refuse(c *fasthttp.RequestCtx, err error) {
	refusal := ops.Explain(err)
	if refusal.Code == wire.CodeInternal {
		h.o.Log.Error("an admin request failed", "error", err)
	}
	c.Response.ResetBody()
	c.SetStatusCode(refusal.Code.HTTPStatus())
	_ = writeJSON(c, wire.ErrorBody{Error: refusal}) // two strings always encode
}

// stream answers with what produce writes. A failure before the first bytes is
// returned; a later one ends the connection without the last chunk, which every client reports.
func (h *Handler) stream(call *call, contentType string, produce func(context.Context, io.Writer) error) error {
	c := call.http
	if !c.Request.Header.IsHTTP11() {
		return wire.Errorf(wire.CodeInvalid,
			"this needs HTTP/1.1, without which an answer that was cut short looks whole; check the proxy in between")
	}
	ctx, cancel := context.WithCancel(call.ctx)
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.CloseWithError(ErrShuttingDown) })
	go func() {
		buffered := bufio.NewWriterSize(writer, 64<<10)
		err := h.o.Work(func() error { return produce(ctx, buffered) })
		if err == nil {
			err = buffered.Flush()
		}
		if err != nil {
			if ctx.Err() == nil {
				h.o.Log.Error("a download from the admin listener failed", "error", err)
			}
			err = errors.Join(err) // never a bare io.EOF, which would read as the end
		}
		_ = writer.CloseWithError(err)
	}()
	body := &streamBody{bufio.NewReader(reader), c.Conn(), cancel}
	if _, err := body.from.Peek(1); err != nil && err != io.EOF { // only the bare one is the end
		cancel()
		return err
	}
	attach(c, contentType)
	c.SetBodyStream(body, -1)
	return nil
}

type streamBody struct {
	from   *bufio.Reader
	conn   net.Conn
	cancel context.CancelFunc
}

// Read lets a download last for as long as it makes progress.
func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	_ = b.conn.SetWriteDeadline(time.Now().Add(IOTimeout)) // on a closed connection, the write fails too
	return n, err
}

func (b *streamBody) Close() error {
	b.cancel()
	return nil
}
