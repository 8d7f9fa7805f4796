package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/scheduler/transport/kinds"
)

type checked struct {
	Valid    bool             `json:"valid"`
	File     string           `json:"file"`
	Problems []checkedProblem `json:"problems"`
}

type checkedProblem struct {
	Line    int    `json:"line,omitempty"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

func checkCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate the configuration file",
		Long: "Validate the configuration file as the server would, and list every problem with its line.\n" +
			"The secrets that it names must be within this shell's reach.",
		Example: "  holdfast check\n  holdfast check && holdfast reload",
		Args:    cobra.MaximumNArgs(1),
	}, func(s *session, args []string) (err error) {
		path := argument(args, 0)
		if path == "" {
			if path, err = s.requireFile(); err != nil {
				return err
			}
		}
		cfg, err := config.Load(path, kinds.All)
		result := checked{Valid: err == nil, File: path, Problems: []checkedProblem{}}
		if wrong, ok := errors.AsType[*config.Error](err); ok {
			for _, problem := range wrong.Problems {
				result.Problems = append(result.Problems, checkedProblem(problem))
			}
			show(s, result, func() { s.err.block("", wrong.Error()) })
			return errReported
		} else if err != nil {
			return withPermissionHint(err)
		}
		show(s, result, func() {
			const builtInSources = 1
			s.out.linef("%s is valid: %s, %s, %s.", path, phrase.Count(len(cfg.Sources)-builtInSources, "source"),
				phrase.Count(len(cfg.Destinations), "destination"), phrase.Count(len(cfg.Connections), "connection"))
		})
		return nil
	})
}

func reloadCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "reload",
		Short: "Apply the configuration file to the running server",
		Long: "Have the server read its configuration file, secret files and certificates again.\n" +
			"It applies all of it, or none and says why. No request is dropped.",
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
