// Package upkeep keeps the data folder within its limits: it removes what has
// expired, makes room when space runs short, and stops intake when it cannot.
//
// Two loops run. The guard measures, and is woken by the store's writes, so a
// burst cannot slip between two looks. The sweeper removes, which may take a while.
package upkeep

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/wal"
)

const (
	busyLook = time.Second
	idleLook = time.Minute
	// sparedPart is the part of the capacity that rejected requests keep when history makes way.
	sparedPart = 16
	// minLookBytes keeps the guard from measuring at every write when the folder is at its limit.
	minLookBytes = 128 << 10
)

// Options are a Keeper's parts. Only Store is required.
type Options struct {
	Store *wal.Store
	Clock clock.Clock
	Log   *slog.Logger
	// Exempt names a source that is never refused for its backlog, and that no room is kept for.
	Exempt string
	// OnEarlyRemoval is told of requests that were removed for room, before their retention ended.
	OnEarlyRemoval func(requests int)
	// OnRejectedRemoval is told instead of those among them that were rejected, and may have been the provider's.
	OnRejectedRemoval func(source string, requests int)
	// OnFailure is told of work that failed, and will be tried again.
	OnFailure func(doing string, err error)
}

// Keeper looks after one store.
type Keeper struct {
	Options
	wakeGuard, wakeSweeper clock.Signal
	errorLog               rate.Sometimes

	looking sync.Mutex // puts measurements in order

	mu     sync.Mutex
	config *config.Config
	room   room
	// exhausted says that the sweeper last found nothing more to remove.
	exhausted bool
	// inVain says that it did so although intake had stopped, so that no request need wait for it.
	inVain    bool
	low, full bool
	dips      dips
	refused   map[string]wal.Backlog // replaced whole
	// wanted is the size of the request that a refused source could not store.
	wanted map[string]int64
}

// New returns a Keeper that needs Configure before Run.
func New(o Options) *Keeper {
	if o.Clock == nil {
		o.Clock = clock.System{}
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return &Keeper{
		Options: o, wakeGuard: clock.NewSignal(), wakeSweeper: clock.NewSignal(),
		wanted: map[string]int64{}, errorLog: rate.Sometimes{Interval: time.Minute},
	}
}

// Configure applies new limits. If the disk is full, intake has stopped when it returns.
func (k *Keeper) Configure(c *config.Config) {
	k.mu.Lock()
	k.config = c
	k.mu.Unlock()
	k.look()
	k.wakeGuard.Send()
	k.wakeSweeper.Send()
}

// Disk returns the latest measurement.
func (k *Keeper) Disk() Disk {
	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.room
	return Disk{
		Used: r.Used, Free: r.Free, Total: r.Total, MaxSize: r.maxSize, Reserve: r.reserve,
		Headroom: max(r.headroom(), 0), Low: k.low || k.full, Full: k.full, Refused: k.refused,
	}
}

// Run works until ctx ends. The store must stay open until it returns.
func (k *Keeper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { k.guard(ctx) })
	loops.Go(func() { (&sweeper{Keeper: k}).run(ctx) })
	loops.Wait()
}

func (k *Keeper) guard(ctx context.Context) {
	for ctx.Err() == nil {
		r := k.look()
		if r.shortfall() > 0 {
			k.wakeSweeper.Send()
		}
		// Half of the way to the next threshold, since a WAL's bytes are written again as a table.
		distance := max(-r.shortfall(), min(r.margin()/4, r.slack()))
		// Neither the end of a dip nor that of a refusal needs a write.
		dipping := r.shortfall() > 0 && r.dip > 0
		written := k.Store.AfterWriting(max(distance/2, minLookBytes))
		if k.wait(ctx, busyLook, k.wakeGuard, written) && !dipping && !k.refusing() {
			k.wait(ctx, idleLook, k.wakeGuard, k.Store.AfterWriting(1))
		}
	}
}

func (k *Keeper) refusing() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.full || len(k.refused) > 0
}

// look measures, and stops or resumes intake.
func (k *Keeper) look() room {
	k.looking.Lock()
	defer k.looking.Unlock()
	k.mu.Lock()
	before := k.backlogs()
	k.mu.Unlock()
	usage, err := k.Store.Usage()
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		k.report("measuring the data folder", err)
		return k.room
	}
	r := measureRoom(usage, k.config.Storage)
	r.dip = k.dips.note(r, k.Clock.Uptime())
	k.room = r
	k.exhausted = k.exhausted && r.shortfall() > 0
	k.low = k.exhausted && r.headroom() < r.margin()*3/4 || k.low && r.shortfall() > 0

	k.Store.SpareRejected(k.config.Storage.Retention, r.size()/sparedPart)
	k.refuse(k.overShare(r, before))
	full := r.slack() <= 0 || (k.exhausted || k.full) && r.headroom() <= k.leastHeadroom(r)
	k.inVain = k.inVain && full
	if full && !k.inVain && r.belowMaxSize < r.aboveReserve {
		k.Store.StopIntake(r.refusal(wal.ErrMakingRoom))
	} else if full {
		k.Store.StopIntake(r.refusal(wal.ErrNoSpace))
	}
	switch {
	case full && !k.full:
		k.wakeSweeper.Send()
		k.Log.Error("refusing requests until there is space: "+
			"deliver or discard what is waiting, free the disk, or raise the limit",
			"reason", r.refusal(wal.ErrNoSpace), "used", phrase.Size(r.Used), "free", phrase.Size(r.Free))
	case k.full && !full:
		k.Store.StopIntake(nil)
		k.Log.Info("there is space again: accepting requests", "headroom", phrase.Size(r.headroom()))
	}
	k.full = full
	return r
}

// leastHeadroom is what intake needs, once nothing is left to remove. The caller holds mu.
func (k *Keeper) leastHeadroom(r room) int64 {
	overdraft := r.slack() - r.headroom()
	switch crowded := len(k.refused) > 0; {
	case crowded && k.full:
		return -overdraft * 3 / 4
	case crowded: // a burst may have taken one source past the limit, which must not stop those that hold little
		return -overdraft
	case k.full: // so that intake does not flap
		return r.margin() / 4
	}
	return 0
}

func (k *Keeper) report(doing string, err error) {
	if k.OnFailure != nil {
		k.OnFailure(doing, err)
	}
	k.errorLog.Do(func() { k.Log.Error("storage upkeep failed", "while", doing, "error", err) })
}

// wait returns at a signal, at the end of ctx, or after d, and reports the last.
func (k *Keeper) wait(ctx context.Context, d time.Duration, signal, other <-chan struct{}) (timedOut bool) {
	timeout := make(chan struct{})
	defer k.Clock.AfterFunc(d, func() { close(timeout) }).Stop()
	select {
	case <-timeout:
		return true
	case <-signal:
	case <-other:
	case <-ctx.Done():
	}
	return false
}
