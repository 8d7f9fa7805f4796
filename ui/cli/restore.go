package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/scheduler"
	"holdfast/wal"
)

func restoreCommand() *cobra.Command {
	return withDataDir(&cobra.Command{
		Use:   "restore FILE",
		Short: "Unpack a backup into an empty data folder",
		Long: `Unpack a backup (- for standard input) into the data folder, which must be empty and not in use.
Every destination starts paused, since pending deliveries may have been sent since the backup.`,
		Example: "  holdfast restore holdfast.tar.gz\n  ssh vault cat holdfast.tar.gz | holdfast restore -",
		Args:    cobra.ExactArgs(1),
	}, func(s *session, args []string) error {
		cfg, err := s.adminConfig()
		if err != nil {
			return err
		}
		if args[0] == "-" && s.interactive() {
			return errors.New("- reads an archive from standard input: pipe one in")
		}
		file, err := s.open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		err = wal.Restore(&meter{from: file, progress: s.err}, cfg.DataDir, scheduler.PauseAll())
		s.err.clear()
		if err != nil {
			return withPermissionHint(fmt.Errorf("nothing was restored: %w", err))
		}
		show(s, map[string]string{"data_dir": cfg.DataDir}, func() {
			s.out.linef("Restored into %s.", cfg.DataDir)
			s.out.linef(
				"Every destination starts paused, since pending deliveries may have been sent since the backup.")
			s.out.linef("Start the server, look at `%s`, then run: %s",
				s.suggest("status"), s.suggest("resume", "--all"))
		})
		return nil
	})
}
