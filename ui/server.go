// Package ui is the admin listener. It bounds connections and uploads, answers for health and metrics,
// and hands every other request to ui/api or ui/console.
package ui

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"holdfast/internal/descriptors"
	"holdfast/internal/panics"
	"holdfast/internal/sockets"
	"holdfast/internal/wire"
	"holdfast/ui/api"
	"holdfast/ui/ops"
)

const (
	maxHeaders = 32 << 10
	// maxOpenBody bounds a body that comes without the token, as the console's forms do.
	maxOpenBody = 512 << 10
)

//go:embed openapi.json
var openAPI string

// Options are a Server's parts. All are required.
type Options struct {
	Ops       *ops.Service
	Log       *slog.Logger
	Token     func() string // the admin token in force
	Metrics   func(io.Writer)
	Backup    func(context.Context, io.Writer) error
	Console   fasthttp.RequestHandler // gets every other path, and checks its own logins
	LoginLink func(context.Context) (wire.LoginLink, error)
}

// Server serves the admin listener.
type Server struct {
	o     Options
	api   *api.Handler
	http  *fasthttp.Server
	conns sockets.Set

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
	s.api = api.NewHandler(api.Options{
		Ops: o.Ops, Log: o.Log, Token: o.Token, Backup: o.Backup, LoginLink: o.LoginLink, OpenAPI: openAPI,
		Work: s.work,
	})
	s.running, s.stop = context.WithCancel(context.Background())
	s.http = &fasthttp.Server{
		Handler: s.handle, ErrorHandler: s.unreadable, Logger: silent{},
		ConnState: s.track, ReadBufferSize: maxHeaders,
		StreamRequestBody: true, MaxRequestBodySize: 1, // with streaming, only how much is read ahead
		ReadTimeout: api.IOTimeout, WriteTimeout: api.IOTimeout, IdleTimeout: api.IOTimeout,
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
		return api.ErrShuttingDown
	}
	defer s.working.RUnlock()
	if s.running.Err() != nil {
		return api.ErrShuttingDown
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.o.Log.Error("panic on the admin listener", "panic", panics.Describe(cause))
			err = errors.New("a fault in Holdfast; its log has the details")
		}
	}()
	return f()
}

var errNotHTTP = wire.Errorf(wire.CodeInvalid, "the request could not be read as HTTP/1.1")

func (s *Server) unreadable(c *fasthttp.RequestCtx, err error) {
	if _, longHeaders := errors.AsType[*fasthttp.ErrSmallBuffer](err); longHeaders {
		s.api.Refuse(c, wire.Errorf(wire.CodeTooLarge, "the request's URL and headers are over the limit of 32 KiB"))
	} else {
		s.api.Refuse(c, errNotHTTP)
	}
}

func (s *Server) handle(c *fasthttp.RequestCtx) {
	done, err := s.receive(c)
	defer done()
	if err != nil {
		c.SetConnectionClose()
		s.api.Refuse(c, err)
		return
	}
	if !s.keep(c) {
		return
	}
	answer := func() {
		if err := s.work(func() error { return s.dispatch(c) }); err != nil {
			s.api.Refuse(c, err)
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
		return s.api.Serve(s.running, c)
	case path == "/healthz" && reads:
		api.Inert(c, "text/plain; charset=utf-8")
		c.SetBodyString("ok\n")
		if s.o.Ops.Takes(string(c.QueryArgs().Peek("source"))) != nil {
			c.SetStatusCode(fasthttp.StatusServiceUnavailable)
			c.SetBodyString("storage is unavailable\n")
		}
	case path == "/metrics" && reads:
		api.Inert(c, "text/plain; version=0.0.4; charset=utf-8")
		s.o.Metrics(c)
	default:
		s.o.Console(c)
	}
	return nil
}
