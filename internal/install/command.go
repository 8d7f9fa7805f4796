package install

import (
	"os"

	"github.com/spf13/cobra"
)

// Command is `holdfast install`.
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "install",
		Short: "Install this binary as a systemd service",
		Long: `Copies this binary to /usr/local/bin, creates the holdfast user and a first
configuration, and starts a hardened service.

To upgrade, run it from the newer binary: configuration and data are kept.`,
		Example: "  holdfast install --dry-run\n  sudo ./holdfast install",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if o.Executable, err = os.Executable(); err != nil {
				return err
			}
			o.Out = command.OutOrStdout()
			return o.install()
		},
	}
	command.Flags().BoolVar(&o.DryRun, "dry-run", false, "print the steps and change nothing")
	command.Flags().StringVar(&o.Root, "root", "", "install into the system image mounted at `DIR`")
	return command
}
