package doctor

import (
	"context"
	"strings"

	"holdfast/wal"
)

// damage tells of what a healing or a repair has set aside, which outlasts its trouble and needs no server.
func (e *exam) damage(context.Context) []Finding {
	kept := wal.KeptAside(e.Config.DataDir)
	if e.Config.DataDir == "" || len(kept) == 0 {
		return nil
	}
	return one(warn("this store has been damaged; what was replaced is in %s", strings.Join(kept, ", ")).
		fix("Check the disk (`dmesg`, `smartctl`), and replace an SD card. Then delete those folders: they hold payloads."))
}
