package listen

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"holdfast/internal/config"
)

const childVariable = "HOLDFAST_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	// The child serves both roles until its standard input closes.
	for _, role := range []string{Ingest, Admin} {
		l, err := Open(role, "127.0.0.1:0", config.ListenerTLS{}, "")
		if err != nil {
			fmt.Println(err)
			return
		}
		defer l.Close()
		serve(l)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// heldSocket is a socket that the test holds open and never accepts on, as systemd does.
func heldSocket(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// activate starts the child through launcher, and returns a function that stops it and gives its output.
func activate(t *testing.T, launcher string, sockets ...*net.TCPListener) (stop func() string) {
	t.Helper()
	child := exec.CommandContext(t.Context(), "sh", "-c", `export LISTEN_PID=$$; exec `+launcher+` "$0"`, os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1", fmt.Sprint("LISTEN_FDS=", len(sockets)))
	for _, socket := range sockets {
		file, err := socket.File()
		check(t, err)
		defer file.Close()
		child.ExtraFiles = append(child.ExtraFiles, file)
	}
	var output bytes.Buffer
	child.Stdout, child.Stderr = &output, &output
	input, err := child.StdinPipe()
	check(t, err)
	check(t, child.Start())
	return func() string {
		input.Close()
		if err := child.Wait(); err != nil {
			t.Fatalf("%v: %s", err, &output)
		}
		return output.String()
	}
}

func TestSystemdPassesSocketsByName(t *testing.T) {
	if _, err := exec.LookPath("systemd-socket-activate"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	admin, ingest := heldSocket(t), heldSocket(t)
	defer activate(t, "systemd-socket-activate --fdname=admin:ingest -E "+childVariable, admin, ingest)()
	expectAnswer(t, dial(t, ingest.Addr()), Ingest)
	expectAnswer(t, dial(t, admin.Addr()), Admin)
}

func TestUnnamedSocketQueuesConnectionsBetweenProcesses(t *testing.T) {
	socket := heldSocket(t)
	for range 2 {
		early := dial(t, socket.Addr())
		stop := activate(t, "env LISTEN_FDNAMES=holdfast.socket", socket)
		expectAnswer(t, early, Ingest)
		if output := stop(); !strings.Contains(output, "socket overrides the configured address") {
			t.Fatalf("the child said %q", output)
		}
	}
}

func TestTwoSocketsForOneRoleAreRefused(t *testing.T) {
	output := activate(t, "env LISTEN_FDNAMES=ingest:ingest", heldSocket(t), heldSocket(t))()
	if !strings.Contains(output, "systemd passed 2 sockets for the ingest listener") {
		t.Fatalf("the child said %q", output)
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestAcceptOutlastsALackOfFileDescriptors(t *testing.T) {
	l := open(t, Ingest, config.ListenerTLS{}, "")
	dial(t, l.Addr())
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	defer restore()

	// Descriptors come back only once Accept has warned of their lack.
	warned := false
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(writerFunc(func() { warned = true; restore() }), nil)))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1, Max: limit.Max}))
	conn, err := l.Accept()
	check(t, err)
	conn.Close()
	if !warned {
		t.Fatal("descriptors never ran out")
	}
}
