package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/monitor"
	"holdfast/wal"
)

type repaired struct {
	Requests     int64       `json:"requests"`
	OldStore     string      `json:"old_store,omitempty"`
	Files        []string    `json:"damaged_files,omitempty"`
	Holes        []wire.Hole `json:"holes,omitempty"`
	LostEventIDs []string    `json:"lost_event_ids,omitempty"` // those that are still known
	// EndInDoubt says that the newest events may be gone, beyond any holes.
	EndInDoubt bool     `json:"end_in_doubt,omitempty"`
	Shrunk     []string `json:"shrunk,omitempty"`
}

func repairCommand() *cobra.Command {
	return withDataDir(&cobra.Command{
		Use:   "repair",
		Short: "Rebuild a store that will not open from all that can be read",
		Long: `Make a new store from all that can be read of the old one, and list what is gone. The server
must be stopped, and the disk needs room for a second copy. The old store is kept, unchanged, in
the data folder. Damage within a table needs no repair: a running Holdfast heals that itself.`,
		Example: "  holdfast repair",
		Args:    cobra.NoArgs,
	}, func(s *session, _ []string) error {
		cfg, err := s.adminConfig()
		if err != nil {
			return err
		}
		s.catchInterrupt()
		s.err.transient("Reading the store…")
		done, err := wal.Repair(s.ctx, wal.Options{Dir: cfg.DataDir})
		if s.err.clear(); err != nil && s.ctx.Err() != nil {
			s.err.linef("Interrupted: the store is as it was.")
			return errInterrupted
		} else if err != nil {
			return withPermissionHint(fmt.Errorf("the store was not repaired: %w", err))
		}
		var shrunk []string
		for _, lost := range done.Shrinkages {
			shrunk = append(shrunk, monitor.DescribeShrinkage(lost))
		}
		holes := monitor.Holes([]wal.Loss{done.Loss})
		show(s, repaired{done.Requests, done.OldStore, done.Files, holes, done.EventIDs, done.OpenEnd, shrunk}, func() {
			s.out.linef("Repaired the store in %s. It holds %s.", cfg.DataDir, phrase.Count(done.Requests, "request"))
			s.out.linef("%s", phrase.InZone(monitor.Describe(&done.Loss), done.HealedAt))
			for _, text := range shrunk {
				s.out.linef("%s", phrase.InZone(text, done.HealedAt))
			}
			for _, name := range done.Files {
				s.out.linef("Damaged or missing: %s", name)
			}
			for _, id := range done.EventIDs {
				s.out.linef("Lost its body: event %q", id)
			}
			if done.OldStore != "" {
				s.out.linef("The old store is in %s. Delete it when you no longer need it.", done.OldStore)
			}
			s.out.linef("Check the disk, start the server, and look at `%s`.", s.suggest("status"))
		})
		return nil
	})
}
