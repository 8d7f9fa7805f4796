// Package ingest is where requests come in: it limits, verifies and stores requests,
// and answers them once they are durable.
//
// Requests from the listener (handler.go), from an upstream (Relay) and from
// the quarantine (Recover) all pass through one pipeline, in admit.go.
package ingest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/descriptors"
	"holdfast/internal/sockets"
	"holdfast/wal"
)

// These bound real sockets, so they run on the real clock.
const (
	// readTimeout is for a request's head, and again for each step of its body.
	readTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
	// idleTimeout outlasts that of common proxies, so that they close first and lose no request to the race.
	idleTimeout = 150 * time.Second
	// drainGrace lets busy keep-alive connections hear "Connection: close" before the idle ones are closed.
	drainGrace = 250 * time.Millisecond
)

// Every connection holds a read buffer that its head must fit. So that idle ones stay cheap, the rare
// long head is handed to a second server. That holds the bound of 300 MB under hostile senders:
// with one server and large buffers, the benchmark's case all-tls takes 406 MB in place of 266.
const (
	usualHead    = 4 << 10
	maxHead      = 64 << 10
	maxLongHeads = 256
)

// Options are what a Server works with. Only Store is required.
type Options struct {
	Store    *wal.Store
	Clock    clock.Clock
	Log      *slog.Logger
	Observer Observer
	// AdminToken is what marks test events for sources that have no secret. Without it, none are known as such.
	AdminToken func() string
	// Pull returns the handler of /pull/<destination>/<rest>, or nil for a 404.
	// The handler finds the body read, and ctx.Done() closed once the server shuts down.
	Pull func(destination string) func(ctx *fasthttp.RequestCtx, rest string)
}

// Server takes requests in. Configure it before any other use.
type Server struct {
	store      *wal.Store
	clock      clock.Clock
	log        *slog.Logger
	observer   Observer
	adminToken func() string
	pull       func(destination string) func(ctx *fasthttp.RequestCtx, rest string)

	configuring sync.Mutex
	sources     atomic.Pointer[sources]
	recovering  [64]sync.Mutex // keep two recoveries of one request apart, and let others share an fsync
	budget      *budget
	known       knownSenders
	identityKey []byte
	strayLog    *logLimit // for what belongs to no source

	http          *fasthttp.Server
	longHeads     *fasthttp.Server
	longHeadCount atomic.Int32
	conns         sockets.Set
	draining      atomic.Bool
	listening     sync.Mutex
	listeners     []*listener
}

// New returns a server that is not listening yet.
func New(o Options) *Server {
	s := &Server{store: o.Store, clock: o.Clock, log: o.Log, observer: o.Observer, pull: o.Pull}
	if s.clock == nil {
		s.clock = clock.System{}
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.sources.Store(&sources{})
	s.known.digests = map[scope]map[uint64]bool{}
	s.budget, s.strayLog, s.identityKey = newBudget(s.clock), newLogLimit(), []byte(rand.Text())
	s.conns.SetLimit(min(maxConnections, descriptors.Share().Ingest))

	s.http, s.longHeads = s.newHTTP(usualHead), s.newHTTP(maxHead)
	s.longHeads.DisableKeepalive = true
	if s.adminToken = o.AdminToken; s.adminToken == nil {
		s.adminToken = config.NewSecret
	}
	return s
}

func (s *Server) newHTTP(headSize int) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:        s.handle,
		HeaderReceived: s.screen,
		ErrorHandler:   s.unreadable,
		Logger:         silent{},

		ReadBufferSize:  headSize,
		WriteBufferSize: 1 << 10,
		ReadTimeout:     readTimeout,
		WriteTimeout:    writeTimeout,
		IdleTimeout:     idleTimeout,

		// When streaming, this is no limit but how much is read ahead of the
		// handler, which therefore starts with the body's first byte.
		MaxRequestBodySize:           1,
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,

		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		SecureErrorLogMessage: true,
	}
}

// silent drops fasthttp's messages, which quote what senders wrote.
type silent struct{}

func (silent) Printf(string, ...any) {}

// Serve answers on l, which it closes. It returns nil after Shutdown.
func (s *Server) Serve(l net.Listener) error {
	tracked := &listener{Listener: l, conns: &s.conns, stopped: make(chan struct{})}
	defer tracked.Close()
	defer close(tracked.stopped)

	s.listening.Lock()
	if s.draining.Load() {
		s.listening.Unlock()
		return nil
	}
	s.listeners = append(s.listeners, tracked)
	s.listening.Unlock()
	return s.http.Serve(tracked)
}

// Shutdown stops accepting, and serves the requests in flight and the first of
// each connection already accepted. If ctx ends first, it cuts them off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.listening.Lock()
	s.draining.Store(true)
	listeners := s.listeners
	s.listening.Unlock()

	for _, l := range listeners {
		_ = l.Close()
		<-l.stopped
	}
	defer s.conns.AbortAll()
	for end := time.Now().Add(drainGrace); len(s.conns.All()) > 0 && time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(drainGrace / 50)
	}
	// fasthttp closes idle connections at once, and gives a new one five seconds to send its head.
	return s.http.ShutdownWithContext(ctx)
}
