package cli

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/internal/phrase"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui/doctor"
)

func doctorCommand() *cobra.Command {
	var limit time.Duration
	cmd := withDataDir(&cobra.Command{
		Use:   "doctor",
		Short: "Find what would fail silently",
		Long: `Check what no log would show, and give the fix for each finding: the way in from
public_url, the destinations, the clock, the disk, secret files and the admin listener.

It contacts only addresses from the configuration, and sends no event.
The exit status is 1 if a check fails.`,
		Example: "  sudo holdfast doctor\n  holdfast doctor --json | jq '.findings[] | select(.result != \"ok\")'",
	}, func(s *session, _ []string) error {
		if limit <= 0 {
			return usageError(s.cmd, errors.New("--timeout must be more than 0"))
		}
		cfg, err := s.partialConfig()
		if err != nil {
			return err
		}
		options := doctor.Options{Config: cfg, Limit: limit}
		if cfg.File != "" && cfg.Lacks("listen") == "" && !strings.HasSuffix(cfg.Listen, ":0") {
			options.IngestURL = localURL(cfg.Listen, cfg.TLS)
		}
		if s.connect() == nil {
			options.Status = s.client.Status
		}
		s.err.transient("Checking, for up to " + span(limit) + "…")
		report := doctor.Run(s.ctx, options)
		s.err.clear()
		show(s, report, func() { printFindings(s.out, report.Findings) })
		if !report.OK {
			return errReported
		}
		return nil
	})
	cmd.Flags().DurationVar(&limit, "timeout", 15*time.Second, "the `TIME` that the checks may take")
	return cmd
}

// partialConfig loads all that it can in a shell without the service's secrets.
func (s *session) partialConfig() (*config.Partial, error) {
	path, err := s.findFile()
	if err != nil {
		return nil, err
	}
	cfg := &config.Partial{Config: &config.Config{}}
	if path != "" {
		if cfg, err = config.LoadPartial(path, kinds.All); err != nil {
			return nil, withPermissionHint(err)
		}
	}
	if dir := s.flag("data-dir"); dir != "" || path == "" {
		cfg.DataDir, err = filepath.Abs(cmp.Or(dir, defaultDataDir))
	}
	return cfg, err
}

func printFindings(p *printer, findings []finding.Finding) {
	labels := map[finding.Result]string{
		finding.OK: "ok", finding.Warn: "WARN", finding.Fail: "FAIL", finding.Unknown: "?",
	}
	totals := map[finding.Result]int{}
	for _, f := range findings {
		totals[f.Result]++
		p.linef("%-4s  %-11s  %s", labels[f.Result], f.Check, joined(": ", f.Subject, f.Text))
		if f.Fix != "" {
			p.linef("%19sFix: %s", "", f.Fix)
		}
	}
	p.linef("\n%d passed, %s, %d failed, %d not checked.", totals[finding.OK],
		phrase.Count(totals[finding.Warn], "warning"), totals[finding.Fail], totals[finding.Unknown])
}
