package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

func statusCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:   "status",
		Short: "Show what is wrong, and the state of every source and destination",
		Long: `Show what needs attention, each with the command to run next; then sources,
destinations and disk. It fails if the server cannot be reached or cannot store requests.`,
		Example: "  holdfast status\n  holdfast status --json | jq .deliveries.dead",
	}, func(s *session, _ []string) error {
		status, err := s.client.Status(s.ctx)
		if err != nil {
			return err
		}
		show(s, status, func() { s.printStatus(status) })
		if !status.Healthy {
			return errReported
		}
		return nil
	})
}

func (s *session) printStatus(status wire.Status) {
	s.printTroubles(status)
	if len(status.Destinations) > 0 {
		s.out.linef("")
	}
	s.out.table(4, "DESTINATION", "STATE", "PENDING", "DEAD", "DELIVERED", "OLDEST", "LAST SUCCESS").print(
		mapped(status.Destinations, func(d wire.DestinationStatus) []string {
			oldest := ""
			if d.Deliveries[wire.Pending] > 0 {
				oldest = span(d.OldestPending.Duration())
			}
			success := ""
			if !d.LastSuccess.IsZero() {
				success = ago(d.LastSuccess, status.Time)
			}
			return []string{d.Name, string(d.Condition()), phrase.Number(d.Deliveries[wire.Pending]),
				phrase.Number(d.Deliveries[wire.Dead]), phrase.Number(d.Deliveries[wire.Delivered]), oldest, success}
		}))
	s.out.linef("")
	s.out.table(4, "SOURCE", "ACCEPTED", "DUPLICATE", "REJECTED", "LAST REQUEST", "PROVIDER").print(
		mapped(status.Sources, func(source wire.SourceStatus) []string {
			last := "" // alerts are not timed
			switch {
			case source.Name == config.AlertSource:
			case source.LastRequest.IsZero() && !source.LastTest.IsZero():
				last = "only tests"
			default:
				last = ago(source.LastRequest, status.Time)
			}
			kind := source.Provider
			if source.RenamedTo != "" {
				kind = "(renamed " + source.RenamedTo + ")"
			}
			return []string{source.Name, phrase.Number(source.Requests[wire.Accepted]),
				phrase.Number(source.Requests[wire.Duplicate]), phrase.Number(source.Requests[wire.Rejected]),
				last, kind}
		}))
	s.printSecrets(status)
	s.out.linef("")
	for _, source := range status.Sources {
		if link := source.Pull; link != nil {
			s.out.linef("Pull        %s from %s, last contact %s", source.Name,
				link.Upstream, ago(link.LastContact, status.Time))
		}
	}
	for _, job := range status.Jobs {
		s.out.linef("Job         %s: %s, %s, %s of %s", job.ID, job.Kind, job.State,
			phrase.Number(job.Ended()), phrase.Number(job.Selected))
	}
	s.out.linef("Requests    %s", cmp.Or(tally(status.Requests), "none"))
	s.out.linef("Deliveries  %s", cmp.Or(tally(status.Deliveries), "none"))
	if disk := status.Disk; disk != (wire.Disk{}) {
		s.out.linef("Disk        %s used, room for %s more", phrase.Size(disk.Used), phrase.Size(disk.Headroom))
	}
	s.out.linef("Server      %s, up %s", status.Version, span(status.Time.Sub(status.StartedAt)))
}

func (s *session) printSecrets(status wire.Status) {
	var rows [][]string
	for _, source := range status.Sources {
		for _, secret := range source.Secrets {
			rows = append(rows,
				[]string{fmt.Sprintf("%s #%d", source.Name, secret.Number), ago(secret.LastMatched, status.Time)})
		}
	}
	if len(rows) > 0 {
		s.out.linef("")
	}
	s.out.table(2, "SECRET", "LAST MATCHED").print(rows)
}
