package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"holdfast/internal/phrase"
	"holdfast/ui/api"
)

// session is one run of one command.
type session struct {
	cmd      *cobra.Command
	ctx      context.Context
	in       io.Reader
	out, err *printer
	json     bool
	client   *api.Client // set by connect
}

func newSession(cmd *cobra.Command) *session {
	s := &session{cmd: cmd, ctx: cmd.Context(), in: cmd.InOrStdin(),
		out: newPrinter(cmd.OutOrStdout()), err: newPrinter(cmd.ErrOrStderr())}
	s.json = s.flag("json") == "true"
	return s
}

// flag returns "" for a flag that the command lacks.
func (s *session) flag(name string) string {
	if f := s.cmd.Flag(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// catchInterrupt makes the first Ctrl-C end s.ctx. A second one ends the process.
func (s *session) catchInterrupt() {
	var stop func()
	s.ctx, stop = signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(s.ctx, stop)
}

// open opens a file, or standard input for "-".
func (s *session) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(s.in), nil
	}
	return os.Open(name)
}

// read returns what open gives, if that is at most limit bytes.
func (s *session) read(name string, limit int64) ([]byte, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %s", name, phrase.Size(limit))
	}
	return content, err
}

func (s *session) interactive() bool {
	file, ok := s.in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// show prints a result as JSON if that was asked for, and otherwise has inWords print it.
func show[T any](s *session, result T, inWords func()) {
	if s.json {
		s.out.json(result)
	} else {
		inWords()
	}
}

// suggest returns a command line that reaches the same server as this one did.
func (s *session) suggest(words ...string) string {
	if file := s.flag("config"); file != "" {
		words = append(words, "-c", file)
	}
	if dir := s.flag("data-dir"); dir != "" {
		words = append(words, "--data-dir", dir)
	}
	return "holdfast " + phrase.ShellLine(words)
}

// sleep ends early on Ctrl-C.
func (s *session) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}
