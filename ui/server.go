// Package ui serves the admin listener: the JSON API, health, metrics and the console.
package ui

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/descriptors"
	"holdfast/internal/panics"
	"holdfast/internal/sockets"
	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

const (
	maxHeaders = 32 << 10
	// maxOpenBody bounds a body that comes without the token, as the console's forms do.
	maxOpenBody = 512 << 10
	ioTimeout   = time.Minute
)

// Options are a Server's parts. The first three are required; what a nil hook would serve is not found.
type Options struct {
	Ops   *ops.Service
	Log   *slog.Logger
	Token func() string // the admin token in force

	Metrics   func(io.Writer)
	Backup    func(context.Context, io.Writer) error
	Console   fasthttp.RequestHandler // gets every other path, and checks its own logins
	LoginLink func() (wire.LoginLink, error)
}

// Server is the admin listener's.
type Server struct {
	o      Options
	routes []route
	http   *fasthttp.Server
	conns  sockets.Set

	// running ends at Shutdown, and with it every search and stream.
	running context.Context
	stop    context.CancelFunc
	working sync.RWMutex // read-locked by whatever uses the store

	uploading sync.Mutex // see receive
}

// New returns a server that is not listening yet.
func New(o Options) *Server {
	s := &Server{o: o}
	s.conns.SetLimit(descriptors.Share().Admin)
	s.routes = s.apiRoutes()
	s.running, s.stop = context.WithCancel(context.Background())
	s.http = &fasthttp.Server{
		Handler: s.handle, ErrorHandler: s.unreadable, Logger: silent{},
		ConnState: s.track, ReadBufferSize: maxHeaders,
		StreamRequestBody: true, MaxRequestBodySize: 1, // which is then only how much is read ahead; see receive
		ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: ioTimeout,
		DisablePreParseMultipartForm: true, NoDefaultServerHeader: true, CloseOnShutdown: true,
	}
	return s
}

// silent drops fasthttp's messages, which quote the request and so may hold the token.
type silent struct{}

func (silent) Printf(string, ...any) {}

// Serve answers on l, which it closes. It returns nil after Shutdown.
func (s *Server) Serve(l net.Listener) error {
	once := closeOnce{l, sync.OnceValue(l.Close)}
	defer context.AfterFunc(s.running, func() { _ = once.Close() })() // Shutdown may come before fasthttp knows of l
	if err := s.http.Serve(once); s.running.Err() == nil {
		return err
	}
	return nil
}

type closeOnce struct {
	net.Listener
	close func() error
}

func (l closeOnce) Close() error { return l.close() }

// Shutdown cancels searches and streams, and waits for answers to be written
// until ctx ends. Once it has returned, nothing of s uses the store.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	err := s.http.ShutdownWithContext(ctx)
	s.working.Lock()
	defer s.working.Unlock()
	return err
}

// work runs f unless the server is shutting down, and turns a panic into an error.
func (s *Server) work(f func() error) (err error) {
	if !s.working.TryRLock() {
		return errShuttingDown
	}
	defer s.working.RUnlock()
	if s.running.Err() != nil {
		return errShuttingDown
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.o.Log.Error("panic on the admin listener", "panic", panics.Describe(cause))
			err = errors.New("a fault in Holdfast; its log has the details")
		}
	}()
	return f()
}

var errShuttingDown = wire.Errorf(wire.CodeUnavailable, "Holdfast is shutting down")

func (s *Server) authorized(h *fasthttp.RequestHeader) bool {
	scheme, presented, _ := strings.Cut(string(h.Peek("Authorization")), " ")
	token := s.o.Token()
	// Hashes have one length, so the comparison does not tell the token's.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(presented))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

var errNotHTTP = wire.Errorf(wire.CodeInvalid, "the request could not be read as HTTP/1.1")

func (s *Server) unreadable(c *fasthttp.RequestCtx, err error) {
	if _, longHeaders := errors.AsType[*fasthttp.ErrSmallBuffer](err); longHeaders {
		s.fail(c, wire.Errorf(wire.CodeTooLarge, "the request's URL and headers are over the limit of 32 KiB"))
	} else {
		s.fail(c, errNotHTTP)
	}
}

func (s *Server) handle(c *fasthttp.RequestCtx) {
	done, err := s.receive(c)
	defer done()
	if err != nil {
		c.SetConnectionClose()
		s.fail(c, err)
		return
	}
	if !s.keep(c) {
		return
	}
	answer := func() {
		if err := s.work(func() error { return s.dispatch(c) }); err != nil {
			s.fail(c, err)
		}
	}
	healed := s.o.Ops.WatchHealing()
	if answer(); c.Response.StatusCode() == fasthttp.StatusServiceUnavailable && healed(s.running) {
		c.Response.Reset()
		answer()
	}
}

func (s *Server) dispatch(c *fasthttp.RequestCtx) error {
	path := string(c.URI().PathOriginal())
	switch reads := c.IsGet() || c.IsHead(); {
	case strings.HasPrefix(path, "/api/"):
		return s.serveAPI(c, path)
	case path == "/healthz" && reads:
		inert(c, "text/plain; charset=utf-8")
		c.SetBodyString("ok\n")
		if s.o.Ops.Takes(string(c.QueryArgs().Peek("source"))) != nil {
			c.SetStatusCode(fasthttp.StatusServiceUnavailable)
			c.SetBodyString("storage is unavailable\n")
		}
	case path == "/metrics" && reads && s.o.Metrics != nil:
		inert(c, "text/plain; version=0.0.4; charset=utf-8")
		s.o.Metrics(c)
	case s.o.Console != nil:
		s.o.Console(c)
	default:
		return errNoRoute
	}
	return nil
}
