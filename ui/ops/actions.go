package ops

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/wal"
)

// actions is the record of what operators did, by ID.
const actions wal.Records[action] = "action"

// How many actions are kept. They are pruned as others are added, so that an idle server writes nothing.
const (
	actionsKeptFor    = 90 * 24 * time.Hour
	actionsKept       = 10_000
	actionsPrunedEach = 16
)

// action is a wire.Action as it is stored. Its JSON is part of the store's format.
type action struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Action  string    `json:"action"`
	Subject string    `json:"subject,omitempty"`
	replay.Target
	Selected int64  `json:"selected,omitempty"`
	Error    string `json:"error,omitempty"`
}

func actionID(n uint64) string { return fmt.Sprintf("act_%012d", n) }

// auditLog numbers the actions, and makes their writes.
type auditLog struct {
	store *wal.Store
	clock clock.Clock

	mu   sync.Mutex
	last uint64 // given out, though perhaps not stored yet
}

// add sets a's ID and time, and returns the writes that store it and prune a few old ones.
func (l *auditLog) add(a action) (writes []wal.Write, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for newest, err := range actions.Scan(l.store, "", "", true) {
		if err != nil {
			return nil, err
		}
		stored, _ := strconv.ParseUint(strings.TrimPrefix(newest.Key, "act_"), 10, 64)
		l.last = max(l.last, stored)
		break
	}
	l.last++
	a.ID, a.Time = actionID(l.last), l.clock.Now()
	oldestKept := actionID(max(l.last+1, actionsKept) - actionsKept)
	for old, err := range actions.Scan(l.store, "", "", false) {
		if err != nil {
			return nil, err
		}
		if len(writes) == actionsPrunedEach || old.Key >= oldestKept && a.Time.Sub(old.Value.Time) < actionsKeptFor {
			break
		}
		writes = append(writes, actions.Delete(old.Key))
	}
	return append(writes, actions.Put(a.ID, a)), nil
}

// addForJob is replay.Options.Audit.
func (l *auditLog) addForJob(verb string, j replay.Job) ([]wal.Write, error) {
	if verb == "start" {
		return l.add(action{Action: string(j.Kind), Subject: j.ID, Target: j.Target, Selected: j.Selected})
	}
	return l.add(action{Action: "job." + verb, Subject: j.ID, Target: j.Target})
}

// record stores an action that is no job's.
func (s *Service) record(a action) error {
	writes, err := s.audit.add(a)
	if err != nil {
		return err
	}
	return s.o.Store.Save(writes...)
}

// Actions returns a page of operator actions, newest first.
func (s *Service) Actions(_ context.Context, p wire.Paging) (wire.Page[wire.Action], error) {
	return pageOf(p, "act_", actions.Scan(s.o.Store, "", p.Cursor, true), s.actionView)
}

func (s *Service) actionView(stored wal.Record[action]) (view wire.Action, id string) {
	a := stored.Value
	view = wire.Action{
		ID: a.ID, Time: a.Time, Action: a.Action, Subject: a.Subject, Target: targetView(a.Target),
		Selected: a.Selected, Error: a.Error,
	}
	if a.Selected > 0 {
		if j, err := s.jobs.Job(a.Subject); err == nil { // actions outlast their jobs
			view.Job = new(jobView(j))
		}
	}
	return view, a.ID
}
