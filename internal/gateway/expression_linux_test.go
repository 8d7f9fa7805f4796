package gateway_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

// killJQ kills this test's own jq processes.
func killJQ() {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		if f := strings.Fields(string(stat)); len(f) > 3 && f[1] == "(holdfast-jq)" && f[3] == strconv.Itoa(os.Getpid()) {
			pid, _ := strconv.Atoi(f[0])
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func TestKilledJQIsATroubleAndKillsNoDelivery(t *testing.T) {
	slow(t)
	g, _ := start(t, "", "filter = 'last(range(3000000))'\njq_timeout = '1m'")
	stalled := func() bool {
		status, err := g.Ops.Status(t.Context())
		check(t, err)
		return slices.ContainsFunc(status.Troubles, func(t wire.Trouble) bool {
			return t.Type == "delivery.stalled" && strings.Contains(t.Text, "connection conn") && strings.Contains(t.Text, "killed")
		})
	}
	id := g.Send("src", "")
	g.Await("the trouble", func() bool {
		killJQ()
		return stalled()
	})
	if d := g.Delivery(id); d.State != event.Pending {
		t.Fatalf("it is %s", d.State)
	}
	g.Run(time.Second, "the delivery", func() bool { return g.Delivery(id).State == event.Delivered })
	g.Await("the trouble's end", func() bool { return !stalled() })
}
