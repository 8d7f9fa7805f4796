package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// counted is a flag that takes one value. Set cannot refuse a second, since completion parses a line twice.
type counted struct {
	pflag.Value
	times int
}

func (c *counted) Set(text string) error {
	c.times++
	return c.Value.Set(text)
}

// countFlags readies cmd and the commands below it for checkFlags.
func countFlags(cmd *cobra.Command) {
	count := func(f *pflag.Flag) {
		if _, isList := f.Value.(pflag.SliceValue); !isList && f.Value.Type() != "bool" {
			f.Value = &counted{Value: f.Value}
		}
	}
	cmd.Flags().VisitAll(count)
	cmd.PersistentFlags().VisitAll(count)
	for _, child := range cmd.Commands() {
		countFlags(child)
	}
}

// checkFlags refuses a flag that is empty, as from an unset shell variable, or given twice.
// Either would quietly change a filter or pick another server.
func checkFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if value, ok := f.Value.(*counted); ok && value.times > 1 {
			err = usageError(cmd, fmt.Errorf("--%s is given more than once, and takes one value", f.Name))
		} else if f.Value.String() == "" {
			err = usageError(cmd, fmt.Errorf("--%s is empty", f.Name))
		}
	})
	return err
}
