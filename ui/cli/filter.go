package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/wire"
)

// bindFilter gives a command the filter's flags. The states are those that completion offers.
func bindFilter(cmd *cobra.Command, filter *wire.Filter, states []string) *cobra.Command {
	cmd.Flags().SortFlags = false
	// Times are read in the zone that they are printed in, which need not be the server's.
	cmd.PreRun = func(*cobra.Command, []string) { *filter = filter.Pinned(time.Now()) }
	completions := map[string]cobra.CompletionFunc{
		"state":       cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp),
		"source":      names(sourceNames).complete,
		"destination": names(destinationNames).complete,
		"connection":  names(connectionNames).complete,
		"job":         names(jobIDs).complete,
	}
	for _, field := range filter.Fields() {
		name, help := strings.ReplaceAll(field.Name, "_", "-"), field.Help
		if name == "state" {
			help = strings.Join(states, ", ")
		}
		cmd.Flags().StringVar(field.Value, name, "", help)
		complete, known := completions[name]
		if !known {
			complete = cobra.NoFileCompletions
		}
		completeFlag(cmd, name, complete)
	}
	return cmd
}
