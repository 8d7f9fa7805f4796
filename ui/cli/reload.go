package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func reloadCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "reload",
		Short:   "Apply the configuration file to the running server",
		Long:    "Have the server read its configuration file, secret files and certificates again.\nIt applies all of it, or none and says why. No request is dropped.",
		Example: "  holdfast reload",
	}, func(s *session, _ []string) error {
		reloaded, err := s.client.Reload(s.ctx)
		if err != nil {
			return fmt.Errorf("not reloaded: %w", err)
		}
		show(s, reloaded, func() { s.out.linef("Reloaded.") })
		return nil
	})
}
