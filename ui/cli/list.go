package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/api"
)

// listing says how to fetch and show one kind of thing.
type listing[T any] struct {
	noun   string
	fetch  func(*api.Client, context.Context, wire.Paging) (wire.Page[T], error)
	titles []string
	whole  int // as in table
	row    func(T) []string
}

// command completes cmd so that it prints the list.
func (l listing[T]) command(cmd *cobra.Command) *cobra.Command {
	limit := cmd.Flags().IntP("limit", "n", wire.DefaultLimit, "list at most `N`; 0 lists all")
	return remote(cmd, func(s *session, _ []string) error {
		if *limit < 0 {
			return errors.New("--limit is 1 or more, or 0 for all")
		}
		return l.print(s, *limit)
	})
}

// print shows each page as it comes, and says so whenever it stops short of the list's end.
func (l listing[T]) print(s *session, limit int) error {
	s.catchInterrupt()
	table := s.out.table(l.whole, l.titles...)
	paging, shown, scanned := wire.Paging{Limit: wire.MaxLimit}, 0, 0
	for s.out.failure == nil {
		if limit > 0 {
			paging.Limit = min(limit-shown, wire.MaxLimit)
		}
		page, err := l.fetch(s.client, s.ctx, paging)
		s.err.clear()
		if s.ctx.Err() != nil {
			s.err.linef("Interrupted: the list is partial, with %s so far.", phrase.Count(shown, l.noun))
			return errInterrupted
		} else if err != nil && paging.Cursor != "" {
			return fmt.Errorf("the list is partial: %w", err)
		} else if err != nil {
			return err
		}
		l.printPage(s, table, page.Items)
		shown, scanned, paging.Cursor = shown+len(page.Items), scanned+page.Scanned, page.Next
		switch {
		case page.Complete:
			if shown == 0 && !s.json {
				s.err.linef("No %s found.", l.noun)
			}
			return nil
		case limit > 0 && shown >= limit:
			s.err.linef("Stopped after %s; there may be more. --limit 0 lists all.", phrase.Count(shown, l.noun))
			return nil
		case page.Searching:
			s.err.transient(fmt.Sprintf("Searching: %s looked at, now at %s. Ctrl-C stops.",
				phrase.Number(scanned), moment(page.ScannedTo)))
		}
	}
	return s.out.failure
}

func (l listing[T]) printPage(s *session, table *table, items []T) {
	if !s.json {
		table.print(mapped(items, l.row))
		return
	}
	for _, item := range items {
		s.out.json(item)
	}
}

// filteredList is listing.command for the lists that take a filter.
func filteredList[T any](
	cmd *cobra.Command, l listing[T], states []string,
	fetch func(*api.Client, context.Context, wire.List) (wire.Page[T], error),
) *cobra.Command {
	var list wire.List
	bindFilter(cmd, &list.Filter, states)
	cmd.Flags().BoolVar(&list.OldestFirst, "oldest-first", false, "start with the oldest")
	l.fetch = func(c *api.Client, ctx context.Context, paging wire.Paging) (wire.Page[T], error) {
		list.Paging = paging
		return fetch(c, ctx, list)
	}
	return l.command(cmd)
}
