package monitor_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/api"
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
	r.AwaitState(r.Send("src", ""), wal.Delivered)
	r.Restart() // recovery turns the log into a table
	r.expect(time.Minute)

	r.Await("a backup to meet the damage", func() bool {
		rot(t, r.Disk.FS(), r.Config().DataDir)
		return r.Store.Backup(t.Context(), io.Discard) != nil
	})
	r.after(time.Minute)
	alerts := r.status().Alerts
	if len(alerts) != 1 || alerts[0].Type != api.StorageDamaged || !strings.Contains(alerts[0].Text, "holdfast restore") {
		t.Errorf("the status has the alerts %+v", alerts)
	}
	if n := r.Store.Count(wal.Bucket{Class: wal.RequestsAccepted, Name: "holdfast"}); n != 1 {
		t.Errorf("%d alerts were stored as events, want 1", n)
	}
}
