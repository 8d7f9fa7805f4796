package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/ui"
	"holdfast/ui/api"
	"holdfast/ui/demo"
)

func demoCommand(run ui.Runner) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Show the console alive, with made-up traffic",
		Long: `Run the real gateway in a temporary folder, on free loopback ports, and feed it
signed sample events: with duplicates, a bad signature, an outage and dead
letters to retry. Nothing leaves this machine. Ctrl-C removes it all.`,
		Example: "  holdfast demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runDemo(run, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}

func runDemo(run ui.Runner, out, logTo io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d, err := demo.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	launch, err := d.Launch()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Playing an hour of made-up traffic through a real gateway…")
	var playing sync.WaitGroup
	var playErr error
	launch.LogTo = logTo
	launch.Started = func(g ui.Gateway) {
		playing.Go(func() {
			if err := playDemo(ctx, d, g, out); ctx.Err() == nil {
				playErr = err
			}
			// A failure or a closed terminal ends the demo too, where serve would go on.
			_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		})
	}
	err = run(launch)
	cancel()
	playing.Wait()
	return errors.Join(err, playErr)
}

func playDemo(ctx context.Context, d *demo.Demo, g ui.Gateway, out io.Writer) error {
	if err := d.CatchUp(ctx, g); err != nil {
		return err
	}
	link, err := (&api.Client{URL: g.AdminURL(), Token: g.AdminToken()}).LoginLink(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `
Open the console:

  %s%s

Things to try there:

  Retry billing's dead letters. Its bad release was rolled back, so they succeed.
  Watch warehouse, which is down, come back within two minutes and catch up.
  Ask why github rejected a request.

The link works once. For another, or for any other command:

  holdfast -c %s console

Ctrl-C stops the demo and removes its data.
`, g.AdminURL(), link.Path, phrase.ShellWord(d.File))
	d.Run(ctx, g)
	return nil
}
