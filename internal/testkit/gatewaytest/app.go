package gatewaytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// App is a destination that keeps what it is sent, and answers 200 until told otherwise.
type App struct {
	URL string
	// Ended is closed when the test is over, for handlers that hang.
	Ended chan struct{}

	mu       sync.Mutex
	handler  func(http.ResponseWriter, Received)
	received []Received
}

// Received is one attempt, as the destination saw it.
type Received struct {
	Method string
	Target string
	Header http.Header
	Body   []byte
}

// NewApp starts a destination on loopback.
func NewApp(t testing.TB) *App {
	a := &App{Ended: make(chan struct{})}
	server := httptest.NewServer(a)
	t.Cleanup(func() {
		close(a.Ended)
		server.Close()
	})
	a.URL = server.URL
	return a
}

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	got := Received{r.Method, r.RequestURI, r.Header, body}
	a.mu.Lock()
	a.received = append(a.received, got)
	handler := a.handler
	a.mu.Unlock()
	if handler != nil {
		handler(w, got)
	}
}

// Handle sets how the destination answers from now on.
func (a *App) Handle(handler func(http.ResponseWriter, Received)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.handler = handler
}

// Answer makes the destination answer with a status, and headers given as name and value in turn.
func (a *App) Answer(status int, headers ...string) {
	a.Handle(func(w http.ResponseWriter, _ Received) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	})
}

// Received returns every attempt so far.
func (a *App) Received() []Received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

// Bodies returns the body of every attempt so far.
func (a *App) Bodies() (bodies []string) {
	for _, r := range a.Received() {
		bodies = append(bodies, string(r.Body))
	}
	return bodies
}
