package cli

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"holdfast/internal/api"
)

func TestInterruptWhileCountingSaysSo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the hang-up goes unnoticed
		if err := syscall.Kill(os.Getpid(), syscall.SIGINT); err != nil {
			t.Error(err)
			return
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	var said strings.Builder
	s := &session{ctx: t.Context(), err: newPrinter(&said), client: &api.Client{URL: server.URL}}
	if proceed, err := new(change).confirm(s); proceed || !errors.Is(err, errInterrupted) || !strings.Contains(said.String(), "nothing was changed") {
		t.Errorf("%t, %v, and it said %q", proceed, err, said.String())
	}
}
