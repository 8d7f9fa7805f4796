package systemd

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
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

func TestWatchdogIsFedOnlyWhileStorageAnswers(t *testing.T) {
	expect := notifySocket(t)
	t.Setenv("WATCHDOG_USEC", "60000000")
	t.Setenv("WATCHDOG_PID", "")
	c := watchedClock{clock.NewFake(time.Now()), make(chan time.Duration, 1)}
	answers := make(chan error)
	go Watchdog(t.Context(), c, func(ctx context.Context) error {
		select {
		case err := <-answers:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})

	for _, storage := range []string{"well", "failing", "stuck", "well"} {
		deadline := <-c.timers
		switch storage {
		case "well":
			answers <- nil
			expect("WATCHDOG=1")
		case "failing":
			answers <- errors.New("input/output error")
		case "stuck":
			c.Advance(deadline)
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
	Watchdog(t.Context(), clock.System{}, func(context.Context) error {
		t.Fatal("storage was checked")
		return nil
	})
}
