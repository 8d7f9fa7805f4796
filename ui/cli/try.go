package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
	"holdfast/internal/wire"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui/api"
	"holdfast/ui/ops"
	"holdfast/wal/query"
)

// largestTried is the most that any source takes.
const largestTried = 256<<20 + headRoom

func tryCommand() *cobra.Command {
	var supplied wire.SuppliedRequest
	var headers []string
	cmd := withDataDir(&cobra.Command{
		Use:   "try CONNECTION [ID | FILE]",
		Short: "Show what a connection would do with a request, and send nothing",
		Long: `Run a connection's events, filter, order_by and transform on a stored request, by default
its source's newest, under the server's configuration. ID is a request's, a delivery's or the
provider's event ID. FILE (- for standard input) is a body or a raw HTTP request;
it is tried under the configuration file and needs no server.

A transform's output goes to standard output. It fails if the delivery would be dead.`,
		Example: `  holdfast try github-app
  holdfast try github-app push.json --event-type push
  holdfast try github-app req_… --transform '{repo: .body.repository.name}'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: firstArgument(connectionNames, cobra.ShellCompDirectiveDefault),
	}, func(s *session, args []string) (err error) {
		t := wire.Try{Connection: args[0], Filter: s.given("filter"),
			Transform: s.given("transform"), OrderBy: s.given("order-by")}
		var tried wire.Tried
		if subject := argument(args, 1); namesFile(subject) {
			t.Request = &supplied
			if err = s.supply(&supplied, subject, headers); err == nil {
				tried, err = s.tryFile(t)
			} else if errors.Is(err, fs.ErrNotExist) && len(headers) == 0 && supplied.EventType == "" {
				t.Request = nil
				if t.RequestID, err = s.requestOfEvent(subject); err != nil {
					return fmt.Errorf("there is no such file as %s, and as an event ID: %w", subject, err)
				}
				tried, err = s.client.Try(s.ctx, t)
			}
		} else if len(headers) > 0 || supplied.EventType != "" {
			return errors.New("--header and --event-type go with a FILE")
		} else {
			t.RequestID = subject
			tried, err = s.tryStored(t)
		}
		if err != nil {
			return err
		}
		show(s, tried, func() { s.printTried(tried) })
		if tried.RuleState == wire.Dead {
			return errReported
		}
		return nil
	})
	for _, setting := range []string{"filter", "transform", "order-by"} {
		cmd.Flags().String(setting, "", "this jq `EXPRESSION` in place of the connection's own")
	}
	cmd.Flags().StringVar(&supplied.EventType, "event-type", "", "FILE's event `TYPE`, if its body does not say")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "add a header to FILE, as `'Name: value'`")
	return cmd
}

// given returns a flag's value, or nil.
func (s *session) given(name string) *string {
	if value := s.flag(name); value != "" {
		return &value
	}
	return nil
}

func namesFile(subject string) bool {
	if _, _, err := query.ParseID(subject); err == nil || subject == "" {
		return false
	}
	_, err := os.Stat(subject)
	return err == nil || !strings.HasPrefix(subject, "req_") && !strings.HasPrefix(subject, "dlv_")
}

func (s *session) supply(request *wire.SuppliedRequest, file string, headers []string) (err error) {
	if request.Body, err = s.read(file, largestTried); err != nil {
		return err
	}
	saved, err := parseSaved(request.Body, "")
	if err == nil {
		request.Query, request.Body = saved.Query, saved.Body
	} else if !errors.Is(err, errNoRequestLine) {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}
	for _, header := range headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return errors.New("--header takes 'Name: value'")
		}
		saved.Headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	request.Headers = mapped(saved.Headers, func(h webhook.Header) wire.Header { return wire.Header(h) })
	return nil
}

// tryFile turns to the server when the configuration does not load here, as in a shell without its secrets.
func (s *session) tryFile(t wire.Try) (wire.Tried, error) {
	path, notLoaded := s.requireFile()
	if notLoaded == nil {
		var cfg *config.Config
		if cfg, notLoaded = config.Load(path, kinds.All); notLoaded == nil {
			return ops.TryOffline(s.ctx, cfg, t)
		}
	}
	if s.connect() != nil {
		return wire.Tried{}, notLoaded
	}
	tried, err := s.client.Try(s.ctx, t)
	if errors.Is(err, api.ErrUnreachable) {
		return tried, notLoaded
	}
	if path != "" {
		s.err.linef("Tried under the server's configuration, since the file does not load here; `%s` says why.",
			s.suggest("check"))
	}
	return tried, err
}

func (s *session) tryStored(t wire.Try) (tried wire.Tried, err error) {
	if err := s.connect(); err != nil {
		return tried, err
	}
	if t.RequestID == "" {
		if t.RequestID, err = s.newestFor(t.Connection); err != nil {
			return tried, err
		}
		s.err.linef("Trying %s, the source's newest request.", t.RequestID)
	}
	return s.client.Try(s.ctx, t)
}

func (s *session) requestOfEvent(id string) (string, error) {
	if err := s.connect(); err != nil {
		return "", err
	}
	trace, err := s.client.Trace(s.ctx, id)
	if err != nil {
		return "", err
	}
	return requestMeant(trace, id)
}

func (s *session) newestFor(connection string) (string, error) {
	flow, err := s.client.Flow(s.ctx)
	if err != nil {
		return "", err
	}
	source := flow.Connection(connection).Source
	if source == "" {
		return "", fmt.Errorf("the server has no connection %q%s", connection,
			prefixed("; it has ", strings.Join(connectionNames(s), ", ")))
	}
	list := wire.List{Filter: wire.Filter{State: wire.Accepted, Source: source}, Paging: wire.Paging{Limit: 1}}
	for {
		page, err := s.client.Requests(s.ctx, list)
		switch {
		case err != nil:
			return "", err
		case len(page.Items) > 0:
			return page.Items[0].ID, nil
		case page.Complete:
			return "", fmt.Errorf("%s has no stored request to try; give a FILE", list.Source)
		}
		list.Cursor = page.Next
	}
}

func (s *session) printTried(tried wire.Tried) {
	verdict, key := tried.Withheld(), prefixed(", in order by the key ", tried.OrderKey)
	switch {
	case verdict != "":
	case tried.State != wire.Pending:
		verdict = fmt.Sprintf("It would be %s, by %s: %s", tried.State, tried.Setting, tried.Message)
	case tried.Output == nil:
		verdict = fmt.Sprintf("It would be sent to %s as it came%s.", tried.Destination, key)
	default:
		verdict = fmt.Sprintf("It would be sent to %s as %s%s:", tried.Destination, tried.Output.ContentType, key)
	}
	if tried.Output == nil {
		s.out.linef("%s", verdict)
		return
	}
	s.err.linef("%s", verdict)
	if s.out.terminal() {
		s.out.block("", string(tried.Output.Body))
	} else {
		s.out.write(string(tried.Output.Body))
	}
	if tried.Output.Truncated {
		s.err.linef("This is only the start of its %s.", phrase.Size(tried.Output.Size))
	}
}
