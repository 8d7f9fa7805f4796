package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/valyala/fasthttp"

	"holdfast/internal/config"
	"holdfast/internal/datadir"
	"holdfast/internal/wire"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui/api"
	"holdfast/ui/ops"
)

const sendTimeout = time.Minute

func sendCommand() *cobra.Command {
	var eventType string
	cmd := withDataDir(&cobra.Command{
		Use:   "send SOURCE [FILE]",
		Short: "Post a correctly signed event to a source",
		Long: `Post FILE (- for standard input), signed as the source's provider would, or else a
sample with a fresh ID that is plainly a test. It is delivered like any other event.

If this shell lacks the source's secret, the server signs the event, and FILE has to fit
in a request to its API.`,
		Example:           "  holdfast send github\n  holdfast send github push.json --event-type push",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: firstArgument(sourceNames, cobra.ShellCompDirectiveDefault),
	}, func(s *session, args []string) error {
		sent, err := s.send(args[0], argument(args, 1), eventType)
		if err != nil {
			return err
		}
		accepted := sent.Status/100 == 2
		show(s, sent, func() {
			if accepted {
				s.out.linef("%s answered %d.", args[0], sent.Status)
			}
			switch sent.Repeat {
			case wire.Duplicate:
				s.out.linef("It is a duplicate of an earlier event, and is not delivered. "+
					"Give it another event ID, or: %s", s.suggest("replay", sent.RequestID))
			case wire.Conflicting:
				s.out.linef("It is conflicting: it has the ID and type of an earlier event, and other content. "+
					"It is held back until: %s", s.suggest("replay", sent.RequestID))
			}
			if sent.RequestID != "" {
				s.out.linef("See what became of it: %s", s.suggest("requests", "show", sent.RequestID))
			}
		})
		if accepted && sent.RequestID != "" {
			s.hintIfUntaken(sent.RequestID)
		}
		if !accepted {
			return fmt.Errorf("%s answered %d %s\nIf the server has an older configuration: "+
				"%s (or restart it, if it started without a file)\nTo see why it refused: %s", args[0], sent.Status,
				fasthttp.StatusMessage(sent.Status), s.suggest("reload"),
				s.suggest("requests", "list", "--state", wire.Rejected, "--source", args[0]))
		}
		return nil
	})
	cmd.Flags().StringVar(&eventType, "event-type", "", "the event's `TYPE` (default holdfast.test)")
	return cmd
}

func (s *session) send(name, file, eventType string) (wire.Sent, error) {
	path, err := s.findFile()
	if err != nil {
		return wire.Sent{}, err
	}
	var cfg *config.Config
	if path != "" {
		cfg, err = config.LoadSource(path, name)
	}
	_, lacksSecret := errors.AsType[*config.Error](err)
	portUnknown := cfg == nil || strings.HasSuffix(cfg.Listen, ":0")
	switch sample := file == "" && eventType == ""; {
	case err != nil && !lacksSecret:
		return wire.Sent{}, err
	case !portUnknown:
		return s.signAndPost(cfg, name, localURL(cfg.Listen, cfg.TLS), file, eventType)
	case sample || lacksSecret:
		return s.sendThroughServer(name, file, eventType)
	}
	running, base, err := s.runningSource(name)
	if err != nil {
		return wire.Sent{}, err
	}
	if cfg == nil {
		if cfg, err = s.inboxConfig(running); err != nil {
			return wire.Sent{}, err
		}
	}
	return s.signAndPost(cfg, name, base, file, eventType)
}

func (s *session) sendThroughServer(name, file, eventType string) (sent wire.Sent, err error) {
	event := wire.TestEvent{EventType: eventType}
	if file != "" {
		if event.Body, err = s.read(file, api.MaxRequestBody); err != nil {
			return sent, err
		}
	}
	if err := s.connect(); err != nil {
		return sent, err
	}
	return s.client.SendTest(s.ctx, name, event)
}

// runningSource asks the server for a source, and for where this machine reaches the ingest listener.
// The source's own URL is under public_url, which may lead elsewhere.
func (s *session) runningSource(name string) (_ wire.Source, base string, _ error) {
	if err := s.connect(); err != nil {
		return wire.Source{}, "", err
	}
	flow, err := s.client.Flow(s.ctx)
	if err != nil {
		return wire.Source{}, "", err
	}
	source := flow.Source(name)
	if source.URL == "" {
		return wire.Source{}, "", fmt.Errorf("the server has no source %q that takes requests", name)
	}
	return source, flow.IngestURL, nil
}

// inboxConfig rebuilds the configuration of a server that has no file.
func (s *session) inboxConfig(running wire.Source) (*config.Config, error) {
	if running.Name != "inbox" {
		return nil, fmt.Errorf("signing for %s takes the server's configuration file: give it with -c FILE",
			running.Name)
	}
	o := config.QuickOptions{Provider: running.Provider, Secret: os.Getenv("HOLDFAST_SECRET"),
		PublicURL: strings.TrimSuffix(running.URL, "/in/inbox")}
	if o.Secret == "" && o.Provider == "token" {
		// If it cannot be read, Quick asks for the secret.
		o.Secret, _ = datadir.Read(cmp.Or(s.flag("data-dir"), defaultDataDir), datadir.InboxToken)
	}
	return config.Quick(o, kinds.All)
}

func (s *session) signAndPost(cfg *config.Config, name, base, file, eventType string) (sent wire.Sent, err error) {
	source := cfg.Sources[name]
	if source.Path == "" {
		return sent, fmt.Errorf("%s pulls its requests and has no URL: send to its upstream", name)
	}
	var body []byte
	if file != "" {
		if body, err = s.read(file, source.MaxBody); err != nil {
			return sent, err
		}
	}
	signed, err := source.Verifier.Sample(source.Path, body, eventType, time.Now())
	if err != nil {
		return sent, err
	}
	signed.MarkAsTest(source.TestKey(0, s.adminToken))
	if sent, err = ops.Post(base, cfg.TLS.ClientTLS(), signed, sendTimeout); err != nil {
		return sent, fmt.Errorf("%w at %s: %w", api.ErrUnreachable, base, err)
	}
	return sent, nil
}

// adminToken is "" if this user cannot read it. Its event then counts as any stranger's would.
func (s *session) adminToken() string {
	if s.connect() != nil {
		return ""
	}
	return s.client.Token
}
