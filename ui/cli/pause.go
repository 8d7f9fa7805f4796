package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func pauseCommand() *cobra.Command {
	return laneCommand("Paused", (*api.Client).Pause, (*api.Client).PauseAll, &cobra.Command{
		Use:   "pause {DESTINATION | --all}",
		Short: "Stop delivering to a destination",
		Long: "Stop delivering to a destination until it is resumed, also across restarts.\n" +
			"Requests are still taken, and their deliveries neither spend attempts nor age.",
		Example: "  holdfast pause app\n  holdfast pause --all",
	})
}

func resumeCommand() *cobra.Command {
	return laneCommand("Resumed", (*api.Client).Resume, (*api.Client).ResumeAll, &cobra.Command{
		Use:     "resume {DESTINATION | --all}",
		Short:   "Deliver to a destination again",
		Long:    "End a destination's pause, and any hold that it asked for with Retry-After.",
		Example: "  holdfast resume app\n  holdfast resume --all",
	})
}

func laneCommand(
	done string,
	one func(*api.Client, context.Context, string) (wire.Lanes, error),
	every func(*api.Client, context.Context) (wire.Lanes, error),
	cmd *cobra.Command,
) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every destination")
	cmd.ValidArgsFunction = firstArgument(destinationNames, cobra.ShellCompDirectiveNoFileComp)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all && len(args) == 0 || !*all && len(args) == 1 {
			return nil
		}
		return errors.New("name one destination, or give --all")
	}
	return remote(cmd, func(s *session, args []string) (err error) {
		var lanes wire.Lanes
		if *all {
			lanes, err = every(s.client, s.ctx)
		} else {
			lanes, err = one(s.client, s.ctx, args[0])
		}
		if err != nil {
			return err
		}
		show(s, lanes, func() {
			if len(lanes.Destinations) == 0 {
				s.out.linef("The configuration has no destinations.")
			} else {
				s.out.linef("%s %s.", done, strings.Join(lanes.Destinations, ", "))
			}
		})
		return nil
	})
}
