package ingest

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/panics"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

// pullWriteTimeout covers a consumer's long poll, and then a large body on a slow line.
const pullWriteTimeout = 10 * time.Minute

// exchange is a request on the listener, on its way to an answer.
type exchange struct {
	ctx     *fasthttp.RequestCtx
	conn    *conn
	sent    webhook.Request
	size    int // of the body, as declared
	address netip.Addr
	endpoint
	arrival
}

// screen sees a head before fasthttp asks or waits for its body. It cannot
// refuse, so it hides the body of a request that handle is going to refuse.
func (s *Server) screen(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if size := h.ContentLength(); size > 0 || size == chunked {
		path, _ := splitTarget(string(h.RequestURI()))
		if s.sources.Load().match(string(h.Method()), path, size).refusal != "" {
			h.SetContentLength(0)
			h.Del(fasthttp.HeaderExpect)
		}
	}
	return fasthttp.RequestConfig{}
}

// bodySize returns the declared size of a body, and whether screen has hidden it.
func bodySize(h *fasthttp.RequestHeader, sent webhook.Headers) (size int, hidden bool) {
	if size = h.ContentLength(); size > 0 || size == chunked {
		return size, false
	}
	if strings.EqualFold(sent.Get(fasthttp.HeaderTransferEncoding), "chunked") {
		return chunked, true
	}
	if text, ok := sent.Lookup(fasthttp.HeaderContentLength); ok {
		size, _ = strconv.Atoi(text) // fasthttp has checked it
	}
	return max(size, 0), size > 0
}

// begin finds the request's source and its sender's address.
func (s *Server) begin(x *exchange) {
	t := s.sources.Load()
	x.endpoint = t.match(x.sent.Method, x.sent.Path, x.size)
	x.address = senderBehind(x.conn.peer, x.sent.Headers, t.proxies)
	if x.arrival = s.arrive(x.conn.peerText); x.address != x.conn.peer {
		x.sender = addressText(x.address)
	}
	x.path = x.sent.Path
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	x := exchange{ctx: ctx, conn: ctx.Conn().(*conn)}
	x.conn.beginRequest()
	defer s.finish(&x)

	var hidden bool
	x.sent = readHead(&ctx.Request.Header)
	x.size, hidden = bodySize(&ctx.Request.Header, x.sent.Headers)
	x.conn.unread.Store(x.size != 0)
	x.conn.frame.expectBody(x.size)
	s.begin(&x)
	switch {
	case x.refusal != "":
		s.turnAway(&x, x.refusal)
		return
	case hidden: // a reload has come between screen and here
		s.turnAway(&x, Busy)
		return
	case x.source != nil && x.lacksLength():
		if x.conn.bodyFollows(waitFor(&x.sent), ctx.Request.Header.ConnectionClose()) {
			x.conn.unread.Store(true)
			s.turnAway(&x, LengthRequired)
			return
		}
		head := x.sent
		head.Headers = slices.Clone(head.Headers) // the store gets the original
		x.conn.lengthless = &head
	}

	body, refusal := s.budget.receive(x.conn, ctx.RequestBodyStream(), x.size, x.maxBody)
	if refusal != "" {
		s.turnAway(&x, refusal)
		return
	}
	x.conn.unread.Store(false)
	x.sent.Body = body.bytes
	if x.source != nil {
		defer s.budget.free(body)
		s.take(&x)
		return
	}
	s.budget.free(body) // a long poll must not hold any
	if rest, ok := strings.CutPrefix(x.sent.Path, pullPrefix); ok {
		s.servePull(&x, rest)
	} else {
		s.health(ctx, x.sent.Body)
	}
}

// finish is deferred by handle.
func (s *Server) finish(x *exchange) {
	if cause := recover(); cause != nil {
		x.ctx.Response.Reset()
		x.ctx.SetConnectionClose()
		refuse(x.ctx, InternalError)
		err := fmt.Errorf("panic: %s", panics.Describe(cause))
		s.report(x.source, x.arrival, Result{Outcome: Unavailable, Reason: InternalError}, err)
	}
	if x.conn.unread.Load() || s.draining.Load() {
		x.ctx.SetConnectionClose()
	}
	x.conn.endRequest()
}

// take verifies, stores and answers a request that has arrived in full.
func (s *Server) take(x *exchange) {
	src := x.source
	r := src.newRequest(x.arrival, x.sent)
	verdict := rejection(SenderNotAllowed)
	if src.allows(x.address) {
		verdict = src.Verifier.Verify(&r.Request, x.at)
	}
	result, err := s.admit(src, r, &verdict)
	s.report(src, x.arrival, result, err)

	switch {
	case result.Reason != "":
		refuse(x.ctx, result.Reason)
		challenge(x.ctx, src.Verifier)
	case verdict.Outcome != provider.Event:
		// A handshake echoes what its sender chose.
		x.ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
		answer(x.ctx, &verdict.Answer)
	case src.Response != nil:
		answer(x.ctx, src.Response)
	default:
		answer(x.ctx, &verdict.Answer)
	}
	if result.Outcome == Duplicate || result.Outcome == Conflicting {
		x.ctx.Response.Header.Set(webhook.RepeatHeader, string(result.Outcome))
	}
	nameRequest(x.ctx, result.ID)
}

// turnAway answers a request without its body. What is the sender's doing is noted under the source.
func (s *Server) turnAway(x *exchange, reason Reason) {
	result := Result{Outcome: Rejected, Reason: reason}
	var err error
	switch {
	case reason == Busy:
		result.Outcome = Unavailable
	case x.source == nil:
		result.Outcome = UnknownSource
		result.Plausible = reason == UnknownPath && s.sources.Load().recognises(&x.sent, x.at)
	case reason == BodyIncomplete:
		result.Plausible = x.source.recognises(&x.sent, x.at)
	default:
		r, verdict := x.source.newRequest(x.arrival, x.sent), rejection(reason)
		r.BodySize, r.BodyDropped = max(x.size, 0), true
		result, err = s.admit(x.source, r, &verdict)
	}
	s.report(x.source, x.arrival, result, err)

	refuse(x.ctx, reason)
	nameRequest(x.ctx, result.ID)
	if reason == MethodNotAllowed {
		allow := "GET, HEAD, POST"
		if x.source != nil {
			allow = x.source.allow
		}
		x.ctx.Response.Header.Set(fasthttp.HeaderAllow, allow)
	}
}

func (s *Server) servePull(x *exchange, path string) {
	destination, rest, _ := strings.Cut(path, "/")
	if s.pull != nil {
		if handler := s.pull(destination); handler != nil {
			x.ctx.Request.SetBodyRaw(x.sent.Body)
			_ = x.ctx.SetWriteDeadline(time.Now().Add(pullWriteTimeout)) // a failure fails the write too
			handler(x.ctx, rest)
			return
		}
	}
	s.turnAway(x, UnknownPath)
}
