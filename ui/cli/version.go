package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"holdfast/internal/version"
)

func versionCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "version",
		Short:   "Print this binary's version",
		Example: "  holdfast version",
	}, func(s *session, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		show(s, map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}, func() {
			s.out.linef("holdfast %s (%s, %s)", version.String(), runtime.Version(), platform)
		})
		return nil
	})
}
