package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func consoleCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "console",
		Short: "Print a one-time link to the console",
		Long: "Print a link that logs a browser in to the console, once.\n" +
			"From another machine, forward the port first: ssh -L 8081:127.0.0.1:8081 HOST",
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
