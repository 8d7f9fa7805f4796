package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// local completes a command that needs no server.
func local(cmd *cobra.Command, run func(*session, []string) error) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON: one object, or one a line for lists")
	check := cmd.Args
	if check == nil {
		check, cmd.ValidArgsFunction = cobra.ExactArgs(0), cobra.NoFileCompletions
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s := newSession(cmd)
		if err := run(s, args); err != nil {
			return s.explain(err)
		}
		return s.out.failure
	}
	return cmd
}

// withDataDir completes a command that may need the data folder, or the server that it belongs to.
func withDataDir(cmd *cobra.Command, run func(*session, []string) error) *cobra.Command {
	cmd.Flags().String("data-dir", "", "the data `FOLDER` of a server that has no configuration file (default holdfast-data)")
	_ = cmd.MarkFlagDirname("data-dir") // fails only for an unknown flag
	return local(cmd, run)
}

// remote completes a command that asks a running server.
func remote(cmd *cobra.Command, run func(*session, []string) error) *cobra.Command {
	return withDataDir(cmd, func(s *session, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(s, args)
	})
}

// parent completes a command that only holds others.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s has no command %q; choose from %s", cmd.CommandPath(), args[0], strings.Join(mapped(children, (*cobra.Command).Name), ", "))
		}
		return cmd.Help()
	}
	return cmd
}

// argument returns "" for one that was left out.
func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
