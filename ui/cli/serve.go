package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/phrase"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui"
)

func serveCommand(run ui.Runner) *cobra.Command {
	var quick config.QuickOptions
	withoutFile := pflag.NewFlagSet("", pflag.ContinueOnError)
	withoutFile.StringVar(&quick.Forward, "forward", "", "deliver to this `URL`")
	withoutFile.StringVar(&quick.Provider, "provider", "",
		"verify as this `PROVIDER` signs, with the secret in HOLDFAST_SECRET")
	withoutFile.StringVar(&quick.Listen, "listen", "", "the `ADDRESS` that providers call (default :8080)")
	withoutFile.StringVar(&quick.AdminListen, "admin-listen", "",
		"the `ADDRESS` of the console and API (default 127.0.0.1:8081)")
	withoutFile.StringVar(&quick.DataDir, "data-dir", "", "the data `FOLDER` (default holdfast-data)")
	withoutFile.StringVar(&quick.PublicURL, "public-url", "", "the `URL` under which providers reach this machine")
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: `Run the gateway. SIGHUP reloads the configuration. SIGTERM or Ctrl-C stops it
once the requests and attempts in flight have finished; a second one stops it at once.

With no configuration file there is one source, "inbox", and the flags apply.`,
		Example: `  holdfast serve -c /etc/holdfast/config.toml
  holdfast serve --forward http://127.0.0.1:3000/hooks
  HOLDFAST_SECRET=whsec_... holdfast serve --provider stripe --forward http://127.0.0.1:3000/hooks`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, found, err := config.Find(cmd.Flag("config").Value.String())
			if err != nil {
				return err
			}
			launch := ui.Launch{Clock: clock.System{}, LogTo: cmd.ErrOrStderr()}
			if !found {
				launch.Config, err = quickConfig(quick)
			} else if err = refuseFlags(withoutFile, path); err == nil {
				launch.Load = func() (*config.Config, error) { return config.Load(path, kinds.All) }
				launch.Config, err = launch.Load()
			}
			if err != nil {
				return err
			}
			launch.Started = func(g ui.Gateway) {
				if !found {
					printWelcome(cmd.OutOrStdout(), g, quick)
				}
			}
			return run(launch)
		},
	}
	cmd.Flags().AddFlagSet(withoutFile)
	return cmd
}

func refuseFlags(flags *pflag.FlagSet, path string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			err = fmt.Errorf("--%s is for running without a configuration file, and %s was found; set it there",
				f.Name, path)
		}
	})
	return err
}

// quickConfig guards the inbox with HOLDFAST_SECRET, or else with a token that is kept across restarts.
func quickConfig(o config.QuickOptions) (*config.Config, error) {
	if o.Secret = os.Getenv("HOLDFAST_SECRET"); o.Secret != "" || o.Provider != "" && o.Provider != "token" {
		return config.Quick(o, kinds.All)
	}
	o.Secret = config.NewSecret() // the flags are checked before anything is written
	cfg, err := config.Quick(o, kinds.All)
	if err != nil {
		return nil, err
	}
	if o.Secret, err = datadir.Token(cfg.DataDir, datadir.InboxToken); err != nil {
		return nil, err
	}
	return config.Quick(o, kinds.All)
}

func printWelcome(w io.Writer, g ui.Gateway, o config.QuickOptions) {
	cfg := g.Config()
	inbox := cfg.Sources["inbox"]
	fmt.Fprintf(w, "\nHoldfast is running, with its data in %s.\n\n  Webhook URL:  %s%s\n",
		cfg.DataDir, cmp.Or(cfg.PublicURL, g.IngestURL()), inbox.Path)
	if o.Forward != "" {
		fmt.Fprintf(w, "  Delivers to:  %s\n", cfg.Destinations["app"].URL)
	} else {
		fmt.Fprintln(w, "  Delivers to:  nowhere yet; requests are kept. "+
			"Restart with --forward URL, then: holdfast replay --state unrouted")
	}
	fmt.Fprintln(w, "\nNext, in another terminal in this folder:")
	if inbox.Provider == "token" && os.Getenv("HOLDFAST_SECRET") == "" {
		fmt.Fprintf(w, "\n  curl -i %s%s -H \"Authorization: Bearer $(cat %s)\" -d 'hello'\n",
			g.IngestURL(), inbox.Path, phrase.ShellWord(cfg.DataDir+string(os.PathSeparator)+datadir.InboxToken))
	}
	where := ""
	if o.DataDir != "" {
		where = " --data-dir " + phrase.ShellWord(cfg.DataDir)
	}
	fmt.Fprintf(w, `
  holdfast send inbox%[1]s    # send a test event
  holdfast status%[1]s        # see what became of it
  holdfast console%[1]s       # open the console

For more sources and destinations, stop this server and run: holdfast init
The file that it writes takes the place of these flags and HOLDFAST_SECRET: put them in it.

`, where)
}
