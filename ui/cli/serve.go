package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/gateway"
	"holdfast/internal/phrase"
	"holdfast/internal/route"
	"holdfast/internal/systemd"
	"holdfast/internal/version"
)

func serveCommand() *cobra.Command {
	var quick config.QuickOptions
	withoutFile := pflag.NewFlagSet("", pflag.ContinueOnError)
	withoutFile.StringVar(&quick.Forward, "forward", "", "deliver to this `URL`")
	withoutFile.StringVar(&quick.Provider, "provider", "", "verify as this `PROVIDER` signs, with the secret in HOLDFAST_SECRET")
	withoutFile.StringVar(&quick.Listen, "listen", "", "the `ADDRESS` that providers call (default :8080)")
	withoutFile.StringVar(&quick.AdminListen, "admin-listen", "", "the `ADDRESS` of the console and API (default 127.0.0.1:8081)")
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
			options := gateway.Options{Clock: clock.System{}}
			if !found {
				options.Config, err = quickConfig(quick)
			} else if err = refuseFlags(withoutFile, path); err == nil {
				options.Load = func() (*config.Config, error) { return config.Load(path) }
				options.Config, err = options.Load()
			}
			if err != nil {
				return err
			}
			return serve(options, cmd.ErrOrStderr(), func(g *gateway.Gateway) {
				if !found {
					printWelcome(cmd.OutOrStdout(), g, quick)
				}
			})
		},
	}
	cmd.Flags().AddFlagSet(withoutFile)
	return cmd
}

func refuseFlags(flags *pflag.FlagSet, path string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			err = fmt.Errorf("--%s is for running without a configuration file, and %s was found; set it there", f.Name, path)
		}
	})
	return err
}

// quickConfig guards the inbox with HOLDFAST_SECRET, or else with a token that is kept across restarts.
func quickConfig(o config.QuickOptions) (*config.Config, error) {
	if o.Secret = os.Getenv("HOLDFAST_SECRET"); o.Secret != "" || o.Provider != "" && o.Provider != "token" {
		return config.Quick(o)
	}
	o.Secret = config.NewSecret() // the flags are checked before anything is written
	cfg, err := config.Quick(o)
	if err != nil {
		return nil, err
	}
	if o.Secret, err = datadir.Token(cfg.DataDir, datadir.InboxToken); err != nil {
		return nil, err
	}
	return config.Quick(o)
}

func printWelcome(w io.Writer, g *gateway.Gateway, o config.QuickOptions) {
	cfg := g.Config()
	inbox := cfg.Sources["inbox"]
	fmt.Fprintf(w, "\nHoldfast is running, with its data in %s.\n\n  Webhook URL:  %s%s\n", cfg.DataDir, cmp.Or(cfg.PublicURL, g.IngestURL()), inbox.Path)
	if o.Forward != "" {
		fmt.Fprintf(w, "  Delivers to:  %s\n", cfg.Destinations["app"].URL)
	} else {
		fmt.Fprintln(w, "  Delivers to:  nowhere yet; requests are kept. Restart with --forward URL, then: holdfast replay --state unrouted")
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

// serve runs a gateway until a signal or a failure ends it.
func serve(options gateway.Options, logTo io.Writer, started func(*gateway.Gateway)) error {
	tuneRuntime()
	defer route.EndIdleProcesses()
	var level slog.LevelVar
	options.Applied = func(cfg *config.Config) { _ = level.UnmarshalText([]byte(cfg.Log.Level)) } // config has checked it
	options.Applied(options.Config)
	var handler slog.Handler = slog.NewTextHandler(logTo, &slog.HandlerOptions{Level: &level})
	if options.Config.Log.Format == "json" {
		handler = slog.NewJSONHandler(logTo, &slog.HandlerOptions{Level: &level})
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	options.Log = log

	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reload, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it

	g, err := gateway.Start(options)
	if err != nil {
		return err
	}
	log.Info("ready", "version", version.String(), "ingest", g.IngestURL(), "admin", g.AdminURL(), "data_dir", options.Config.DataDir)
	systemd.Ready()
	started(g)

	ctx, hurry := context.WithCancel(context.Background())
	defer hurry()
	go systemd.Watchdog(ctx, options.Clock, g.Store.Barrier)
	go func() { // apart from the signals to stop, since a reload can wait on a full disk
		for range reload {
			_, _ = g.Ops.Reload(ctx) // it logs and records the outcome
		}
	}()
	select {
	case failure := <-g.Failed():
		log.Error("cannot go on", "error", failure)
		systemd.Stopping()
		hurry()
		return cmp.Or(g.Stop(ctx), failure)
	case <-stop:
		log.Info("stopping once requests and attempts in flight have finished")
		systemd.Stopping()
		go func() {
			<-stop
			hurry()
		}()
		if err := g.Stop(ctx); err != nil {
			return errors.Join(errors.New("stopped uncleanly"), err)
		}
		log.Info("stopped")
		return nil
	}
}
