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
	cmd.Flags().String("data-dir", "",
		"the data `FOLDER` of a server that has no configuration file (default holdfast-data)")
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
	cmd.Args, cmd.ValidArgsFunction = refuseUnknownCommand, cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// refuseUnknownCommand takes the words that are left once cmd has been found.
func refuseUnknownCommand(cmd *cobra.Command, rest []string) error {
	if len(rest) == 0 {
		return nil
	}
	choices := strings.Join(mapped(cmd.Commands(), (*cobra.Command).Name), ", ")
	return fmt.Errorf("%s has no command %q%s", cmd.CommandPath(), rest[0], prefixed("; choose from ", choices))
}

// addBuiltIns adds cobra's help and completion, which as they come answer an unknown word with success.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			parent(cmd).Example = "  source <(holdfast completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > FILE"
			}
		case "help":
			cmd.Example = "  holdfast help jobs watch"
			cmd.Args = func(_ *cobra.Command, words []string) error {
				topic, rest, err := root.Find(words)
				if err != nil {
					return err
				}
				return refuseUnknownCommand(topic, rest)
			}
		}
	}
}

// argument returns "" for one that was left out.
func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
