package gateway_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"holdfast/internal/event"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/wal"
)

func storeFolder(g *gatewaytest.Gateway) string { return filepath.Join(g.Config().DataDir, "store") }

var logHarms = map[string]func(files wal.FS, path string) error{
	"deleted": wal.FS.Remove,
	"emptied": func(files wal.FS, path string) error {
		f, err := files.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		return f.Close()
	},
}

func harmLogs(t *testing.T, g *gatewaytest.Gateway, disk *disktest.Disk, harm func(wal.FS, string) error) {
	t.Helper()
	names, err := disk.FS().List(storeFolder(g))
	check(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			check(t, harm(disk.FS(), filepath.Join(storeFolder(g), name)))
		}
	}
}

// sendHourly delivers n events, an hour apart.
func sendHourly(g *gatewaytest.Gateway, n int) {
	for range n {
		g.Clock.Advance(time.Hour)
		g.AwaitState(g.Send("src", ""), event.Delivered)
	}
}

// wantShrunk also checks that events are still taken, and that the trouble stays until it is dismissed.
func wantShrunk(t *testing.T, g *gatewaytest.Gateway, text string) {
	t.Helper()
	sendHourly(g, 1)
	g.Clock.Advance(3 * oneDay)
	g.PowerCut()
	if trouble, _ := listedTrouble(t, g, "storage.shrunk"); strings.Count(trouble.Text, text) != 1 {
		t.Fatalf("the trouble says %q, want %q", trouble.Text, text)
	}
	_, err := g.Ops.Dismiss(t.Context(), "storage.shrunk")
	check(t, err)
	g.Restart()
	if trouble, listed := listedTrouble(t, g, "storage.shrunk"); listed {
		t.Fatalf("it is back: %s", trouble.Text)
	}
}

func TestCleanStopLeavesNothingInTheLogs(t *testing.T) {
	for name, harm := range logHarms {
		t.Run(name, func(t *testing.T) {
			g, _ := start(t, "", "")
			sendHourly(g, 5)
			g.RestartAfter(func() { harmLogs(t, g, g.Disk, harm) })
			if trouble, listed := listedTrouble(t, g, "storage.shrunk"); listed || g.Count(event.Delivered) != 5 {
				t.Fatalf("%d are left; %s", g.Count(event.Delivered), trouble.Text)
			}
		})
	}
}

func TestLogLostAfterACrashIsNoticed(t *testing.T) {
	for name, harm := range logHarms {
		t.Run(name, func(t *testing.T) {
			g, _ := start(t, "", "")
			sendHourly(g, 2)
			g.Restart()
			sendHourly(g, 3)
			disk := g.Disk.PowerCut(nil)
			harmLogs(t, g, disk, harm)
			g.BootFrom(disk)
			wantShrunk(t, g, "that arrived from 4 Jan 05:00 UTC to 4 Jan 08:00 UTC") // counted if the witness has caught up
		})
	}
}

func TestDeletedStoreIsNoticed(t *testing.T) {
	g, _ := start(t, "", "")
	sendHourly(g, 5)
	g.RestartAfter(func() { check(t, g.Disk.FS().RemoveAll(storeFolder(g))) })
	wantShrunk(t, g, "Lost: 5 events that arrived from 4 Jan 04:00 UTC to 4 Jan 08:00 UTC")
}

func TestOlderCopyOfTheStoreIsNoticed(t *testing.T) {
	g, _ := start(t, "", "")
	sendHourly(g, 2)
	var older *disktest.Disk
	g.RestartAfter(func() { older = g.Disk.PowerCut(nil) })
	sendHourly(g, 3)
	g.RestartAfter(func() {
		check(t, g.Disk.FS().RemoveAll(storeFolder(g)))
		_, err := vfs.Clone(older.FS(), g.Disk.FS(), storeFolder(g), storeFolder(g), vfs.CloneSync)
		check(t, err)
		folder, err := g.Disk.FS().OpenDir(g.Config().DataDir)
		check(t, err)
		check(t, folder.Sync())
	})
	wantShrunk(t, g, "Lost: 3 events that arrived from 4 Jan 05:00 UTC to 4 Jan 08:00 UTC")
}
