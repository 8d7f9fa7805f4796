// Package cli is the command line.
package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"holdfast/internal/install"
)

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	root := &cobra.Command{Use: "holdfast", Short: "A webhook gateway that never loses an acknowledged event", SilenceUsage: true, SilenceErrors: true}
	root.PersistentFlags().StringP("config", "c", "", "the configuration `FILE`")
	root.AddCommand(serveCommand(), install.Command())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "holdfast:", err)
		return 1
	}
	return 0
}
