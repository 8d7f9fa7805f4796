package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/phrase"
)

func initCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter configuration file",
		Long: "Write a starter configuration file, holdfast.toml unless named, that only its owner can read.\n" +
			"A file that exists is never overwritten.",
		Example: "  holdfast init\n  holdfast init -c /etc/holdfast/config.toml\n  holdfast init -",
		Args:    cobra.MaximumNArgs(1),
	}, func(s *session, args []string) error {
		path := cmp.Or(argument(args, 0), s.flag("config"), os.Getenv("HOLDFAST_CONFIG"), "holdfast.toml")
		if path == "-" {
			s.out.write(config.Starter(config.NewSecret()))
			return nil
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already, and was left as it is", path)
		} else if err != nil {
			return err
		}
		dataDir := filepath.Join(filepath.Dir(path), defaultDataDir)
		// Senders have the token of a server that ran here without a file.
		token, _ := datadir.Read(dataDir, datadir.InboxToken)
		_, err = file.WriteString(config.Starter(cmp.Or(token, config.NewSecret())))
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			return errors.Join(err, os.Remove(path))
		}
		show(s, map[string]string{"file": path}, func() {
			next := []string{"holdfast", "serve"}
			if path != "holdfast.toml" {
				next = append(next, "-c", path)
			}
			s.out.linef("Wrote %s. Add your sources and destinations to it, then run: %s", path, phrase.ShellLine(next))
			if _, err := os.Stat(dataDir); err == nil {
				s.out.linef("A server has run in %s. If it had no file, none of its flags is carried over: "+
					"put its flags in the file, and restart it.", dataDir)
				s.out.linef(`inbox now has provider = "token". If you gave --provider or HOLDFAST_SECRET, ` +
					`set its provider and secret, or its webhooks get 401.`)
			}
			if token != "" {
				s.out.linef("Its secret is the token from %s.", filepath.Join(dataDir, datadir.InboxToken))
			}
		})
		return nil
	})
}
