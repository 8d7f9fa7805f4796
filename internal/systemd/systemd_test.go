package systemd

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
)

// notifySocket stands where systemd would, and returns a check of the next message.
func notifySocket(t *testing.T) (expect func(string)) {
	// t.TempDir can exceed the length limit on a socket's path.
	dir, err := os.MkdirTemp("", "notify")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())

	return func(want string) {
		t.Helper()
		message := make([]byte, 256)
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
		n, _, err := socket.ReadFrom(message)
		if got := string(message[:n]); err != nil || got != want {
			t.Fatalf("systemd read %q, %v; want %q", got, err, want)
		}
	}
}

func TestStates(t *testing.T) {
	expect := notifySocket(t)
	Ready()
	expect("READY=1")
	Reloading()
	expect("RELOADING=1")
	Stopping()
	expect("STOPPING=1")
}

// watchedClock announces each timer, so that a test advances time only once it is set.
type watchedClock struct {
	*clock.Fake
	timers chan time.Duration
}

func (c watchedClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	timer := c.Fake.AfterFunc(d, f)
	c.timers <- d
	return timer
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestWatchdogIsFedOnlyWhileStorageAnswers(t *testing.T) {
	expect := notifySocket(t)
	t.Setenv("WATCHDOG_USEC", "60000000")
	t.Setenv("WATCHDOG_PID", "")
	c := watchedClock{clock.NewFake(time.Now()), make(chan time.Duration, 1)}
	answers, logged := make(chan error), make(logLines, 4)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(logged, nil)))
	go Watchdog(t.Context(), c, func() error { return <-answers })

	for _, storage := range []string{"well", "failing", "stuck", "well"} {
		deadline := <-c.timers
		switch storage {
		case "well":
			answers <- nil
			expect("WATCHDOG=1")
		case "failing":
			answers <- errors.New("input/output error")
			<-logged
		case "stuck":
			c.Advance(deadline)
			if line := <-logged; !strings.Contains(line, "a write has not finished") {
				t.Errorf("logged %q", line)
			}
			answers <- errors.New("input/output error")
		}
		pause := <-c.timers
		if pause+deadline >= time.Minute {
			t.Fatalf("a pause of %v and a check of %v can starve the watchdog", pause, deadline)
		}
		notify("STATUS=" + storage)
		expect("STATUS=" + storage) // and no feeding before it
		c.Advance(pause)
	}
}

func TestWatchdogReturnsWhenTheUnitHasNone(t *testing.T) {
	t.Setenv("WATCHDOG_USEC", "")
	Watchdog(t.Context(), clock.System{}, func() error {
		t.Fatal("storage was checked")
		return nil
	})
}
