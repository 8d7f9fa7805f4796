package ui

import (
	"bytes"
	"io"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/ui/api"
)

var errBodyTooLarge = wire.Errorf(wire.CodeTooLarge,
	"the request's body is over the limit: 8 MiB with the admin token, and 512 KiB without")

// receive reads a request's body. A large one needs the token, and only one is in memory at a time:
// the next waits until done is called.
func (s *Server) receive(c *fasthttp.RequestCtx) (done func(), err error) {
	done = func() {}
	stream, declared, limit := c.RequestBodyStream(), c.Request.Header.ContentLength(), maxOpenBody
	if stream == nil {
		return done, nil
	}
	if s.api.Authorized(&c.Request.Header) {
		limit = api.MaxRequestBody
	}
	if declared > limit {
		return done, errBodyTooLarge
	}
	var body bytes.Buffer
	_, err = body.ReadFrom(io.LimitReader(stream, maxOpenBody+1))
	if err == nil && body.Len() > maxOpenBody && limit > maxOpenBody {
		s.uploading.Lock()
		done = s.uploading.Unlock
		// The wait was not the sender's fault. On a closed connection, the read fails too.
		_ = c.Conn().SetReadDeadline(time.Now().Add(api.IOTimeout))
		debug.FreeOSMemory() // the last one left several copies of itself
		body.Grow(max(declared-body.Len(), 0) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(stream, int64(limit+1-body.Len())))
	}
	switch {
	case body.Len() > limit:
		return done, errBodyTooLarge
	case err != nil || body.Len() < declared:
		return done, errNotHTTP
	}
	c.Request.SetBodyRaw(body.Bytes())
	return done, nil
}
