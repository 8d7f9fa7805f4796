package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"holdfast/ui/api"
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
	if proceed, err := new(change).confirm(s); proceed || !errors.Is(err, errInterrupted) ||
		!strings.Contains(said.String(), "nothing was changed") {
		t.Errorf("%t, %v, and it said %q", proceed, err, said.String())
	}
}

func TestSubmitWithoutAnAnswerWarnsOfTheJob(t *testing.T) {
	for _, ending := range []string{"interrupted", "cut off", "refused"} {
		t.Run(ending, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				switch ending {
				case "interrupted":
					interrupt()
					<-r.Context().Done()
				case "cut off":
					panic(http.ErrAbortHandler)
				default:
					http.Error(w, `{"error":{"code":"invalid","message":"no"}}`, http.StatusBadRequest)
				}
			}))
			defer server.Close()
			var said strings.Builder
			s := &session{ctx: ctx, cmd: retryCommand(), err: newPrinter(&said), client: &api.Client{URL: server.URL}}
			_, err := new(change).submit(s)
			warned := strings.Contains(said.String(), "jobs list") && strings.Contains(said.String(), "jobs cancel")
			if err == nil || errors.Is(err, errInterrupted) != (ending == "interrupted") ||
				warned == (ending == "refused") {
				t.Errorf("%v, and it said %q", err, said.String())
			}
		})
	}
}
