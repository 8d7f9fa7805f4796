package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/provider"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui/ops"
)

type verified struct {
	Valid       bool   `json:"valid"`
	Reason      string `json:"reason"` // "" when valid
	EventID     string `json:"event_id"`
	EventType   string `json:"event_type"`
	Handshake   bool   `json:"handshake,omitempty"`
	Secret      int    `json:"secret,omitempty"` // that matched, from 1
	Cause       string `json:"cause,omitempty"`
	Explanation string `json:"explanation,omitempty"`
}

func verifyCommand() *cobra.Command {
	var source, at string
	cmd := local(&cobra.Command{
		Use:   "verify --source NAME FILE",
		Short: "Check a saved HTTP request's signature, and explain a failure",
		Long: `Check a raw HTTP request (- for standard input) as the source would, without a server: a request
line, headers, an empty line and the exact body. Its target is taken as under public_url.
The source's secret must be within this shell's reach. It exits 0 if valid, and else 1.`,
		Example: "  holdfast verify --source github request.txt\n" +
			"  holdfast verify --source stripe --at 2027-01-02T03:04:05Z request.txt",
		Args: cobra.ExactArgs(1),
	}, func(s *session, args []string) error {
		result, err := s.verify(source, at, args[0])
		if err != nil {
			show(s, verified{Reason: "not_checked", Explanation: err.Error()}, func() {})
			return err
		}
		show(s, result, func() { s.printVerified(result) })
		if !result.Valid {
			return errReported
		}
		return nil
	})
	cmd.Flags().StringVar(&source, "source", "", "the `NAME` of the source")
	cmd.Flags().StringVar(&at, "at", "", "judge as of this `TIME`, in RFC 3339 (default now)")
	_ = cmd.MarkFlagRequired("source") // fails only for an unknown flag
	completeFlag(cmd, "source", names(sourceNames).complete)
	return cmd
}

func (s *session) verify(name, atText, file string) (result verified, err error) {
	at := time.Now()
	if atText != "" {
		if at, err = time.Parse(time.RFC3339, atText); err != nil {
			return result, errors.New("--at takes RFC 3339, such as 2027-01-02T03:04:05Z")
		}
	}
	path, err := s.requireFile()
	if err != nil {
		return result, err
	}
	cfg, err := config.LoadSource(path, name)
	if err != nil {
		return result, withPermissionHint(err)
	}
	source := cfg.Sources[name]
	text, err := s.read(file, source.MaxBody+headRoom)
	if err != nil {
		return result, err
	}
	saved, err := parseSaved(text, cfg.PublicURL)
	if err != nil {
		return result, fmt.Errorf("cannot read %s as an HTTP request: %w", file, err)
	}
	if int64(len(saved.Body)) > source.MaxBody {
		return verified{Reason: "body_too_large",
			Explanation: "The body is over the source's max_body of " + phrase.Size(source.MaxBody) + "."}, nil
	}
	if !source.Verifier.AllowsMethod(saved.Method) {
		return verified{Reason: "method_not_allowed",
			Explanation: source.Provider + " does not send " + saved.Method + " requests."}, nil
	}
	switch verdict := source.Verifier.Verify(&saved.Request, at); verdict.Outcome {
	case provider.Event, provider.Handshake:
		return verified{
			Valid: true, EventID: verdict.EventID, EventType: verdict.EventType,
			Handshake: verdict.Outcome == provider.Handshake, Secret: verdict.Secret + 1,
		}, nil
	case provider.Ping:
		return verified{Reason: string(provider.SignatureMissing),
			Explanation: "It is the provider's unsigned probe, which is answered and not stored."}, nil
	default:
		var options provider.DiagnoseOptions
		if whole, err := config.Load(path, kinds.All); err == nil { // this shell may lack the other sources' secrets
			options.Others = ops.OtherVerifiers(whole, name)
		}
		found := source.Verifier.Diagnose(&saved.Request, at, options)
		return verified{Reason: string(verdict.Reason), Cause: found.Cause,
			Explanation: joined(" ", found.Text, fileHint(found.Cause, saved, atText != ""))}, nil
	}
}

// fileHint names the causes that come of checking a file, and not a live request.
func fileHint(cause string, saved savedRequest, timeGiven bool) string {
	switch {
	case cause == provider.CauseClock && !timeGiven:
		return "To judge it as of its arrival, give --at."
	case cause == provider.CauseBodyChanged && saved.unframed && bytes.HasSuffix(saved.Body, []byte("\n")):
		return "With no Content-Length, the file's final newline counts as part of the body; " +
			"an editor may have added it."
	}
	return ""
}

func (s *session) printVerified(result verified) {
	if !result.Valid {
		s.out.linef("Not valid: %s", strings.ReplaceAll(result.Reason, "_", " "))
		s.out.linef("%s", result.Explanation)
		return
	}
	if result.Handshake {
		s.out.linef("Valid: a handshake, which is answered and not delivered")
	} else {
		s.out.linef("Valid")
	}
	s.field("Event ID", result.EventID)
	s.field("Event type", result.EventType)
	if result.Secret > 0 {
		s.field("Secret", "#"+phrase.Number(result.Secret))
	}
}
