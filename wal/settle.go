package wal

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"
)

// maxUnsettled is how many tables may wait. Pebble sees to any beyond them.
const maxUnsettled = 64

// noteFlush is called under a lock of Pebble's, and so must not wait.
func (s *Store) noteFlush(info pebble.FlushInfo) {
	if info.Err != nil {
		return
	}
	for _, table := range info.Output {
		if space := table.Smallest.UserKey[0]; space == spaceRequest || space == spaceBody {
			select {
			case s.unsettled <- pebble.KeyRange{Start: table.Smallest.UserKey, End: table.Largest.UserKey}:
			default:
			}
		}
	}
}

// settle moves each new table of requests or bodies out of L0 by itself, which
// copies nothing. Left there, such tables are rewritten along with the event index,
// or else pile up until their number has that index compacted at every flush.
// last is the newest ID from before this process.
func (s *Store) settle(ctx context.Context, last ID) {
	ends := map[byte][]byte{spaceRequest: requestKey(last), spaceBody: chunksKey(last).end()}
	for {
		select {
		case table := <-s.unsettled:
			end := ends[table.Start[0]]
			// One that reaches back, with a deletion say, would take all that it spans along.
			if bytes.Compare(table.Start, end) > 0 {
				_ = s.db.Compact(ctx, table.Start, append(key(nil), table.End...).name(""), false) // Pebble reports failures itself
			}
			if bytes.Compare(table.End, end) > 0 {
				ends[table.Start[0]] = table.End
			}
		case <-ctx.Done():
			return
		}
	}
}
