package listen

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"holdfast/internal/config"
)

const (
	childVariable   = "HOLDFAST_TEST_CHILD"
	addressVariable = "HOLDFAST_TEST_ADDRESS"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	// The child serves both roles until its standard input closes.
	for _, role := range []string{Ingest, Admin} {
		l, err := Open(role, cmp.Or(os.Getenv(addressVariable), "127.0.0.1:0"), config.ListenerTLS{}, "")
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
		if output := stop(); output != "" {
			t.Fatalf("the child said %q", output)
		}
	}
}

func TestSocketOnAnotherAddressIsRefused(t *testing.T) {
	socket := heldSocket(t)
	output := activate(t, "env LISTEN_FDNAMES=ingest "+addressVariable+"=127.0.0.1:1", socket)()
	if !strings.Contains(output, "ListenStream=127.0.0.1:1\n") ||
		!strings.Contains(output, fmt.Sprintf("listen = %q", socket.Addr())) {
		t.Fatalf("the child said %q", output)
	}
}

func TestSocketMustAgreeWithTheConfiguration(t *testing.T) {
	for _, c := range []struct{ socket, listen, moveTo string }{
		{"[::]:8080", ":8080", ""},
		{"[::]:8080", "0.0.0.0:8080", ""},
		{"0.0.0.0:8080", "[::]:8080", ""},
		{"127.0.0.1:8080", "127.0.0.1:8080", ""},
		{"127.0.0.1:8080", "127.0.0.1:0", ""},
		{"[::]:8080", "127.0.0.1:8080", "127.0.0.1:8080"},
		{"[::]:8080", "[::1]:8080", "[::1]:8080"},
		{"[::]:8080", ":443", "443"},
		{"127.0.0.1:8080", ":8080", "8080"},
	} {
		err := checkAddress(Ingest, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.socket)), c.listen)
		if (err == nil) != (c.moveTo == "") ||
			err != nil && !strings.Contains(err.Error(), "ListenStream="+c.moveTo+"\n") {
			t.Errorf("socket %s and listen %s: %v", c.socket, c.listen, err)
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
