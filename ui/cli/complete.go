package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/wire"
)

// completionTimeout keeps a server that hangs from hanging the shell.
const completionTimeout = 2 * time.Second

// names lists what could stand in some place. It has nothing to offer when the server does not answer.
type names func(*session) []string

func (list names) complete(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	s := newSession(cmd)
	if s.connect() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	s.ctx = ctx
	return list(s), cobra.ShellCompDirectiveNoFileComp
}

func firstArgument(list names, later cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, later
		}
		return list.complete(cmd, args, typed)
	}
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func sourceNames(s *session) []string {
	flow, _ := s.client.Flow(s.ctx)
	return mapped(flow.Sources, func(source wire.Source) string { return source.Name })
}

func destinationNames(s *session) []string {
	flow, _ := s.client.Flow(s.ctx)
	return mapped(flow.Destinations, func(d wire.Destination) string { return d.Name })
}

func connectionNames(s *session) []string {
	flow, _ := s.client.Flow(s.ctx)
	return mapped(flow.Connections, func(c wire.Connection) string { return c.Name })
}

func jobIDs(s *session) []string {
	page, _ := s.client.Jobs(s.ctx, wire.Paging{})
	return mapped(page.Items, func(j wire.Job) string { return j.ID })
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for an unknown flag
}
