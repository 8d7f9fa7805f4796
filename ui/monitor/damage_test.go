package monitor_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// rot overwrites the start of every table under path.
func rot(t *testing.T, files wal.FS, path string) {
	if strings.HasSuffix(path, ".sst") {
		table, err := files.OpenReadWrite(path, "")
		check(t, err)
		defer table.Close()
		_, err = table.WriteAt([]byte("rotten"), 0)
		check(t, err)
		return
	}
	names, _ := files.List(path) // other files have none
	for _, name := range names {
		rot(t, files, filepath.Join(path, name))
	}
}

func TestDamageRaisesAnAlert(t *testing.T) {
	r := start(t, "", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.Restart() // recovery turns the log into a table
	r.expect(time.Minute)

	rot(t, r.Disk.FS(), r.Config().DataDir)
	check(t, r.Store.Backup(t.Context(), io.Discard))
	r.after(time.Minute)
	status := r.status()
	if a := status.Alerts; len(a) != 1 || a[0].Type != wire.StorageDamaged || !strings.Contains(a[0].Text, "that arrived from") || len(status.Holes) != 1 {
		t.Errorf("the status has the alerts %+v and the holes %+v", a, status.Holes)
	}
	if n := r.Store.SourceTotals("holdfast").Accepted; n != 1 {
		t.Errorf("%d alerts were stored as events, want 1", n)
	}
}
