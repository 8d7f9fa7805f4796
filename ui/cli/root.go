// Package cli is the command line. Results go to standard output, and all else to standard error.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/install"
	"holdfast/internal/version"
	"holdfast/ui"
)

var (
	// errReported is a failure that the command's output has explained already.
	errReported = errors.New("failed")
	// errInterrupted ends a command that has said what Ctrl-C left behind.
	errInterrupted = errors.New("interrupted")
)

// Main runs the command in os.Args and returns its exit status.
func Main(run ui.Runner) int {
	switch err := rootCommand(run).Execute(); {
	case err == nil:
		return 0
	case errors.Is(err, errInterrupted):
		return 130
	case !errors.Is(err, errReported):
		fmt.Fprintln(os.Stderr, "holdfast:", safeBlock(strings.TrimSpace(err.Error())))
	}
	return 1
}

func rootCommand(run ui.Runner) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "A webhook gateway that never loses an acknowledged event",
		Example: `  holdfast serve --forward http://127.0.0.1:3000/hooks
  holdfast status`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,

		PersistentPreRunE: checkFlags,
	}
	root.PersistentFlags().StringP("config", "c", "",
		"the configuration `FILE` (else $HOLDFAST_CONFIG, ./holdfast.toml, /etc/holdfast/config.toml)")
	root.SetFlagErrorFunc(usageError)
	// pflag spells every switch as --yes[=true|false]. Blanks keep its columns in line.
	const switchValues = "[=true|false]"
	cobra.AddTemplateFunc("plainSwitches",
		strings.NewReplacer(switchValues, strings.Repeat(" ", len(switchValues))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plainSwitches"))
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", serveCommand(run), initCommand(), checkCommand(), reloadCommand(), install.Command())
	group("Look", statusCommand(), requestsCommand(), deliveriesCommand(),
		tailCommand(), consoleCommand(), doctorCommand())
	group("Recover", retryCommand(), replayCommand(), discardCommand(), jobsCommand(),
		pauseCommand(), resumeCommand(), dismissCommand(), actionsCommand())
	group("Test", demoCommand(run), sendCommand(), verifyCommand(), tryCommand())
	group("Keep", backupCommand(), restoreCommand(), repairCommand())
	root.AddCommand(versionCommand())
	addBuiltIns(root)
	countFlags(root)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee:   %s --help", err, cmd.UseLine(), cmd.CommandPath())
}

func versionCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "version",
		Short:   "Print this binary's version",
		Example: "  holdfast version",
	}, func(s *session, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		show(s, map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}, func() {
			s.out.linef("holdfast %s (%s, %s)", version.String(), runtime.Version(), platform)
		})
		return nil
	})
}
