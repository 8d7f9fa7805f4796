package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"holdfast/internal/event"
)

// ErrNoSpace marks the reason for StopIntake when that is a lack of space.
var ErrNoSpace = errors.New("out of space")

// ErrMakingRoom is the ErrNoSpace of a store from which history is still being removed.
var ErrMakingRoom = fmt.Errorf("%w", ErrNoSpace)

// ErrOverShare marks the reasons for StopSources.
var ErrOverShare = errors.New("the source has used up its share of the room")

// intake is why requests are turned away.
type intake struct {
	stopped atomic.Pointer[error]            // see StopIntake
	sources atomic.Pointer[map[string]error] // see StopSources
	limits  atomic.Pointer[BacklogLimits]
	// turnedAway holds, by source, the size of the last request that the limits refused.
	turnedAway sync.Map
	// staged is the large bodies that the limits have let in, and that are on their way. It is the writer's own.
	staged map[event.ID]*event.Request
	// writing bounds the bytes of the bodies that are being written; see turnFor.
	writing *semaphore.Weighted
	// comparing is held while a large stored body is in memory, outside the budget for arriving ones.
	comparing sync.Mutex
}

// admits is Takes for one request. Only an event can add to a source's backlog.
func (s *Store) admits(e Entry) error {
	err := s.Healthy()
	if e.Admission.UseReserve && errors.Is(err, ErrNoSpace) {
		return nil
	}
	if err == nil && e.Request.State == event.Accepted {
		return s.sourceStopped(e.Request.Source)
	}
	return err
}

// Takes is Healthy for the events of one source.
func (s *Store) Takes(source string) error { return cmp.Or(s.Healthy(), s.sourceStopped(source)) }

func (s *Store) sourceStopped(source string) error {
	if reasons := s.intake.sources.Load(); reasons != nil && (*reasons)[source] != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, (*reasons)[source])
	}
	return nil
}

// StopSources makes Append refuse the events of these sources, and no longer those of others. It takes the map over.
func (s *Store) StopSources(reasons map[string]error) { s.intake.sources.Store(&reasons) }

// Healthy returns nil when a request could be made durable now. It does no I/O.
func (s *Store) Healthy() error {
	err := s.engine.Healthy()
	if reason := s.intake.stopped.Load(); err == nil && reason != nil && *reason != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, *reason)
	}
	return err
}

// StopIntake makes Append refuse for the given reason, until it is called with nil. Other changes go on.
func (s *Store) StopIntake(reason error) { s.intake.stopped.Store(&reason) }

// BacklogLimits hold a burst back until StopSources has been told of it.
type BacklogLimits struct {
	BySource map[string]int64
	// Little is a backlog to which one more request of any size may be added.
	Little int64
}

// LimitBacklogs makes the writer refuse an event that would take its source's backlog past its limit.
func (s *Store) LimitBacklogs(limits BacklogLimits) { s.intake.limits.Store(&limits) }

// TurnedAway returns the size of the last request of a source that its limit has refused, and forgets it.
func (s *Store) TurnedAway(source string) int64 {
	size, _ := s.intake.turnedAway.LoadAndDelete(source)
	bytes, _ := size.(int64)
	return bytes
}

// checkBacklog comes before any of r's body is written.
func (tx *txn) checkBacklog(r *event.Request) error {
	in := &tx.store.intake
	limits := in.limits.Load()
	if limits == nil || limits.BySource[r.Source] == 0 || r.State != event.Accepted {
		return nil
	}
	var backlog int64
	for i := range r.Routes {
		backlog = max(backlog, tx.count(backlogBucket(r.Source, r.Routes[i].Connection)))
	}
	backlog += tx.count(backlogBucket(r.Source, ""))
	for _, other := range in.staged {
		if other.Source == r.Source {
			backlog += int64(other.BodySize)
		}
	}
	if backlog <= limits.Little || backlog+int64(r.BodySize) <= limits.BySource[r.Source] {
		return nil
	}
	in.turnedAway.Store(r.Source, int64(r.BodySize))
	tx.store.engine.WantRoom()
	return fmt.Errorf("%w: %w", ErrUnavailable, ErrOverShare)
}

// roomPatience is how long an event waits while room is being made. It paces real I/O, so it is on the real clock.
const roomPatience = 2 * time.Second

// awaitRoom is admits for requests that have arrived, and would rather wait a moment
// than be refused. Unless it fails, the caller must end the turn that it returns.
func (s *Store) awaitRoom(entries []Entry) (turn int64, err error) {
	turn = s.turnFor(entries)
	for waited := time.Duration(0); ; waited += roomPatience / 200 {
		patient, err := s.admitsAll(entries)
		if err == nil && turn > 0 {
			_ = s.intake.writing.Acquire(context.Background(), turn) // only a context can fail it
			// Those ahead may have used up the room.
			if patient, err = s.admitsAll(entries); err != nil {
				s.endTurn(turn)
			}
		}
		if !patient || waited >= roomPatience {
			return turn, err
		}
		time.Sleep(roomPatience / 200)
	}
}

// admitsAll returns the first refusal, and whether waiting may end it.
func (s *Store) admitsAll(entries []Entry) (patient bool, err error) {
	for _, e := range entries {
		if err := s.admits(e); err != nil {
			r := e.Request
			return errors.Is(err, ErrMakingRoom) && r.State == event.Accepted && s.sourceStopped(r.Source) == nil, err
		}
	}
	return false, nil
}

// A body takes its room twice for a moment, in a WAL and in a table, and is measured only once it
// is written. So under a MaxSize, bodies take turns: a part of it is written at a time, or one larger body.
const (
	writingPart = 32
	// smallBody needs no turn, as even one on each connection adds up to little.
	smallBody = 4 << 10
)

// turnFor is how much of intake.writing the entries need.
func (s *Store) turnFor(entries []Entry) (bytes int64) {
	for _, e := range entries {
		bytes += int64(len(e.Request.Body))
	}
	if bytes <= smallBody {
		return 0
	}
	return min(bytes, s.options.MaxSize/writingPart)
}

func (s *Store) endTurn(turn int64) {
	if turn > 0 {
		s.intake.writing.Release(turn)
	}
}
