package upkeep

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/phrase"
	"holdfast/wal"
)

// A source's backlog may be a multiple of the room that is left, so the largest
// is refused first. One source thus gets about nine tenths of the room, a second
// most of the rest, and a last part is only for those that hold little.
const (
	backlogPerRoom = 16
	// Parts of the capacity.
	lastPart   = 32
	littlePart = 128
	resumePart = 64 // that must come free before a refused source is taken again

	// In a small store those parts are less than one large request, so little is at least
	// leastLittle, or this part if that is less. So is the last part.
	leastLittle     = 2 << 20
	leastLittlePart = 16
)

// largestBacklog is how much one source may hold while there is so much headroom.
func (r room) largestBacklog(headroom int64) int64 {
	last := max(r.size()/lastPart, r.little())
	return max(backlogPerRoom*(min(headroom, r.size())-last), r.little())
}

// little is a backlog that is never refused.
func (r room) little() int64 {
	return max(r.size()/littlePart, min(r.size()/leastLittlePart, leastLittle))
}

// size is how large the folder may grow, or already is.
func (r room) size() int64 { return r.Used + max(r.headroom(), 0) }

// overShare returns the backlogs for which there is no more room, by the name that their source has now.
// It also limits the growth of the others from what they were before r was measured. The caller holds mu.
func (k *Keeper) overShare(r room, before map[string]wal.Backlog) map[string]wal.Backlog {
	if r.Total == 0 && r.maxSize == 0 {
		k.Store.LimitBacklogs(wal.BacklogLimits{})
		return nil
	}
	if r.stoppedByDip() { // which is no source's doing
		r = r.lasting()
	}
	headroom := r.headroom()
	if !k.exhausted && r.shortfall() > -r.margin() { // history makes way first
		finished, _ := k.Store.FinishedBytes() // the sweeper reports what cannot be read
		headroom += finished
	}
	backlogs, over := k.backlogs(), map[string]wal.Backlog{}
	var unfinished int64
	for _, backlog := range backlogs {
		unfinished += backlog.Bytes
	}
	headroom = min(headroom, r.size()-unfinished) // a measurement misses what moves from a WAL to a table meanwhile
	k.limitBursts(r, headroom, before)
	for name, backlog := range backlogs {
		needs := k.Store.TurnedAway(name)
		if _, already := k.refused[name]; already {
			k.wanted[name] = max(k.wanted[name], needs)
			needs = k.wanted[name] + r.size()/resumePart
		} else {
			k.wanted[name] = needs
		}
		limit := max(r.largestBacklog(headroom-needs)-k.wanted[name], r.little())
		if r.slack() <= 0 { // all are refused, and a backlog is no cause of that if the disk would be full without it
			limit = max(limit, -r.aboveReserve)
		}
		if backlog.Bytes > limit && k.hasNeighbour(name) {
			over[name] = backlog
		}
	}
	return over
}

// limitBursts tells the store where each backlog would meet its limit, which falls as it grows.
// Large bodies could otherwise take the last room between two measurements.
func (k *Keeper) limitBursts(r room, headroom int64, backlogs map[string]wal.Backlog) {
	limits := map[string]int64{}
	for name := range k.config.Sources {
		if backlog := backlogs[name]; name != k.Exempt && k.hasNeighbour(name) {
			growth := (r.largestBacklog(headroom) - backlog.Bytes) / (backlogPerRoom + 1)
			// The store counts only what it holds under this name.
			limits[name] = backlog.Bytes - backlog.Inherited + max(growth, 0) + r.size()/littlePart
		}
	}
	k.Store.LimitBacklogs(wal.BacklogLimits{BySource: limits, Little: r.little()})
}

// backlogs counts what a source took under an earlier name as its own.
// Where another source has that name now, the connection tells them apart.
func (k *Keeper) backlogs() map[string]wal.Backlog {
	renamed, earlier := map[string]string{}, map[string][]string{}
	for name := range k.config.Sources {
		earlier[name] = k.config.EarlierNames(name)
		for _, former := range k.config.FormerNames(name) {
			renamed[former] = name
		}
	}
	backlogs := k.Store.BacklogsBy(func(stored, connection string) string {
		if c := k.config.Connections[connection]; c != nil && slices.Contains(earlier[c.Source], stored) {
			return c.Source
		}
		return cmp.Or(renamed[stored], stored)
	})
	delete(backlogs, k.Exempt)
	return backlogs
}

// hasNeighbour reports whether there is another source to keep room for.
func (k *Keeper) hasNeighbour(source string) bool {
	for name := range k.config.Sources {
		if name != source && name != k.Exempt {
			return true
		}
	}
	return false
}

// refuse stops the intake of the sources in over, and of no others. The caller holds mu.
func (k *Keeper) refuse(over map[string]wal.Backlog) {
	if len(over)+len(k.refused) == 0 {
		return
	}
	reasons := map[string]error{}
	for name, backlog := range over {
		reasons[name] = fmt.Errorf("%w, and its unfinished requests take %s",
			wal.ErrOverShare, phrase.Size(backlog.Bytes))
		if _, already := k.refused[name]; !already {
			k.Log.Error("refusing a source's requests, to keep room for the others: "+
				"deliver or discard what it has waiting",
				"source", name, "waiting", phrase.Size(backlog.Bytes))
		}
	}
	for name := range k.refused {
		if reasons[name] == nil {
			k.Log.Info("a source is within its share of the room again", "source", name)
		}
	}
	k.Store.StopSources(reasons)
	k.refused = over
}
