package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"holdfast/internal/api"
	"holdfast/internal/phrase"
	"holdfast/wal"
)

const (
	// calmAfter is how long after the last 503 ingest counts as available again.
	calmAfter = time.Minute
	// pullGrace lets an upstream restart without paging anyone.
	pullGrace = 2 * time.Minute
	// sweepGrace is for upkeep's first sweep, before which it cannot tell that room is low.
	sweepGrace = 10 * time.Second
)

// look is one judgement of the gateway. It holds the monitor's looking lock.
type look struct {
	*Monitor
	now  time.Time
	next time.Duration // until the look after it
	// found is the trouble that there is now.
	found map[alertKey]condition
}

// condition is trouble as one look finds it.
type condition struct {
	text  string
	since time.Time // zero is now
	grown bool      // there is more of it, to be told in due course
	acute bool      // it has become worse, to be told at once
}

func (l *look) run(ctx context.Context) error {
	// An error is of the jobs, which are not judged here.
	status, _ := l.gateway.Status(ctx)
	l.found = map[alertKey]condition{}
	l.judgeSources()
	l.judgePulls(&status)
	l.judgeIntake(&status)
	l.judgeDisk()
	l.judgeDamage()
	buckets := map[string]map[wal.Bucket]int64{}
	for b, n := range l.gateway.Store.Counts() {
		if b.Class.Indexed() && b.Class.DeliveryState() != 0 {
			if buckets[b.Name] == nil {
				buckets[b.Name] = map[wal.Bucket]int64{}
			}
			buckets[b.Name][b] = n
		}
	}
	var errs []error
	for i := range status.Destinations {
		d := &status.Destinations[i]
		if err := l.judgeDestination(d, buckets[d.Name]); err != nil {
			errs = append(errs, err)
			l.keep(d.Name, destinationDown, deliveryDead, backlogOld)
		}
	}
	return errors.Join(append(errs, l.tell(), l.beat(status.Healthy))...)
}

// lasted reports whether d has passed since a time. If not, there will be a look when it has.
func (l *look) lasted(since time.Time, d time.Duration) bool {
	left := d - l.now.Sub(since)
	if left > 0 {
		l.next = min(l.next, max(left, time.Second))
	}
	return left <= 0
}

func (l *look) active(t alertType, subject string) bool {
	a := l.alerts[alertKey{t, subject}]
	return a != nil && a.active()
}

// keep leaves alerts as they are, when this look cannot judge them.
func (l *look) keep(subject string, types ...alertType) {
	for _, t := range types {
		if key := (alertKey{t, subject}); l.active(t, subject) {
			l.found[key] = condition{text: l.alerts[key].current}
		}
	}
}

// moment is how a text gives a time. An age would be wrong by when it is read.
func moment(t time.Time) string { return t.UTC().Format("2 Jan 15:04 UTC") }

func (l *look) judgeSources() {
	for name, s := range l.sources {
		l.mu.Lock()
		since, never, rejected := s.silentSince(), s.LastRequest.IsZero(), s.Rejections
		l.mu.Unlock()
		if every := l.config.Sources[name].ExpectEvery; every > 0 && l.lasted(since, every) {
			text := fmt.Sprintf("Source %s has received no event since %s.", name, moment(since))
			if never {
				text = fmt.Sprintf("Source %s has never received an event, and was set up on %s.", name, moment(since))
			}
			l.found[alertKey{sourceSilent, name}] = condition{since: since, text: text + " Check the provider's delivery log, and run `holdfast doctor`."}
		}
		if rejected.alarming(l.now) {
			l.found[alertKey{sourceRejecting, name}] = condition{text: fmt.Sprintf(
				"Source %s is rejecting requests (%s). See `holdfast requests list --state rejected --source %[1]s`.", name, rejected.Reason)}
		}
	}
}

// judgePulls comes after judgeSources, since a broken link explains a silence.
func (l *look) judgePulls(status *api.Status) {
	for _, source := range status.Sources {
		link := source.Pull
		if link == nil {
			continue
		}
		key := alertKey{sourceSilent, source.Name}
		raised := l.active(sourceSilent, source.Name) && l.alerts[key].Acute
		switch {
		case source.CannotPull() && (raised || l.lasted(link.FailingSince, pullGrace)):
			l.found[key] = condition{since: link.FailingSince, acute: true, text: fmt.Sprintf(
				"Source %s cannot pull from %s (%s). Its events wait upstream.", source.Name, link.Upstream, link.Error)}
		case raised && link.LastContact.IsZero(): // a restart is no sign of the upstream
			l.keep(source.Name, sourceSilent)
		}
	}
}

func (l *look) judgeIntake(status *api.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	away := l.turnedAway
	if away.requests == 0 {
		if !status.Healthy {
			l.keep(ingestSubject, ingestUnavailable)
		}
		return
	}
	// However late this look is, the requests are told of before they are forgotten.
	if l.active(ingestUnavailable, ingestSubject) && l.lasted(away.last, calmAfter) && status.Healthy {
		l.turnedAway = turnedAway{}
		return
	}
	l.found[alertKey{ingestUnavailable, ingestSubject}] = condition{text: fmt.Sprintf(
		"Holdfast answered 503 to %s (%s). Some providers do not send again: redeliver from their side.",
		phrase.Count(away.requests, "request"), away.reason)}
}

func (l *look) judgeDisk() {
	disk := l.gateway.Disk()
	if !disk.Low {
		if l.active(diskLow, diskSubject) && !l.seenLow && !l.lasted(l.started, sweepGrace) {
			l.keep(diskSubject, diskLow)
		}
		return
	}
	l.seenLow = true
	text := fmt.Sprintf("The data folder has room for only %s more.", phrase.Size(disk.Headroom))
	if disk.Full {
		text = "The data folder is full, and requests are being refused."
	}
	l.found[alertKey{diskLow, diskSubject}] = condition{
		text: text + " Deliver or discard what is waiting, free the disk, or raise storage.max_size.", acute: disk.Full,
	}
}

func (l *look) judgeDamage() {
	if err := l.gateway.Store.Damage(); err != nil {
		l.found[alertKey{storageDamaged, diskSubject}] = condition{text: fmt.Sprintf("Some stored events may be lost: %v.", err)}
	}
}
