package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

func exportCommand() *cobra.Command {
	var export wire.Export
	cmd := remote(&cobra.Command{
		Use:   "export",
		Short: "Write requests as JSON Lines, oldest first",
		Long: "Write every request that the filter matches to standard output as JSON Lines, oldest first,\n" +
			"with its headers and exact body. Bytes that are not UTF-8 come as {\"base64\": …}.",
		Example: `  holdfast requests export --source stripe --since 2027-01-01 > stripe.jsonl
  holdfast requests export --state dead | gzip > dead.jsonl.gz`,
	}, func(s *session, _ []string) error {
		s.catchInterrupt()
		pipe, w := io.Pipe()
		defer pipe.Close()
		go func() { w.CloseWithError(s.client.Export(s.ctx, export, w)) }()
		// Only whole lines are written, so that even a partial export parses.
		for lines, written := bufio.NewReaderSize(pipe, 64<<10), 0; s.out.failure == nil; written++ {
			line, err := lines.ReadString('\n')
			switch {
			case err == nil:
				s.out.write(safeJSON(line))
			case errors.Is(err, io.EOF) && line == "":
				s.tellHoles("The export")
				return nil
			case s.ctx.Err() != nil:
				s.err.linef("Interrupted: the export is partial, with %s.", phrase.Count(written, "request"))
				return errInterrupted
			case written > 0:
				return fmt.Errorf("the export is partial, with %s: %w", phrase.Count(written, "request"), err)
			default:
				return err
			}
		}
		return nil
	})
	cmd.Flags().BoolVar(&export.Credentials, "credentials", false, "leave credential headers and parameters unmasked")
	return bindFilter(cmd, &export.Filter, wire.States())
}
