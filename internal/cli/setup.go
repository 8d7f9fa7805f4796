package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/version"
)

func initCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a starter configuration file",
		Long:    "Write a starter configuration file, holdfast.toml unless named, that only its owner can read.\nA file that exists is never overwritten.",
		Example: "  holdfast init\n  holdfast init -c /etc/holdfast/config.toml\n  holdfast init -",
		Args:    cobra.MaximumNArgs(1),
	}, func(s *session, args []string) error {
		path := cmp.Or(argument(args, 0), s.flag("config"), os.Getenv("HOLDFAST_CONFIG"), "holdfast.toml")
		if path == "-" {
			s.out.write(config.Starter())
			return nil
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already, and was left as it is", path)
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(config.Starter())
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			return errors.Join(err, os.Remove(path))
		}
		show(s, map[string]string{"file": path}, func() {
			next := []string{"holdfast", "serve"}
			if path != "holdfast.toml" {
				next = append(next, "-c", path)
			}
			s.out.linef("Wrote %s. Add your sources and destinations to it, then run: %s", path, phrase.ShellLine(next))
		})
		return nil
	})
}

// argument returns "" for one that was left out.
func argument(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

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
		Use:     "check [FILE]",
		Short:   "Validate the configuration file",
		Long:    "Validate the configuration file as the server would, and list every problem with its line.\nThe secrets that it names must be within this shell's reach.",
		Example: "  holdfast check\n  holdfast check && holdfast reload",
		Args:    cobra.MaximumNArgs(1),
	}, func(s *session, args []string) (err error) {
		path := argument(args, 0)
		if path == "" {
			if path, err = s.requireFile(); err != nil {
				return err
			}
		}
		cfg, err := config.Load(path)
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

func consoleCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "console",
		Short:   "Print a one-time link to the console",
		Long:    "Print a link that logs a browser in to the console, once.\nFrom another machine, forward the port first: ssh -L 8081:127.0.0.1:8081 HOST",
		Example: "  holdfast console\n  xdg-open \"$(holdfast console)\"",
	}, func(s *session, _ []string) error {
		link, err := s.client.LoginLink(s.ctx)
		if err != nil {
			return err
		}
		url := s.client.URL + link.Path
		show(s, map[string]string{"url": url, "expires_at": moment(link.ExpiresAt)}, func() {
			s.out.linef("%s", url)
			s.err.linef("The link works once, within %s.", span(time.Until(link.ExpiresAt).Round(time.Minute)))
		})
		return nil
	})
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
