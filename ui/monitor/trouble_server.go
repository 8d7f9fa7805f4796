package monitor

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/wal"
)

const (
	diskSubject   = "disk"
	ingestSubject = "ingest"
	configSubject = "configuration"

	// sweepGrace is for upkeep's first sweep, before which it cannot tell that room is low.
	sweepGrace = 10 * time.Second
	// operatorGrace lets someone who is at work finish without paging anyone.
	operatorGrace = 5 * time.Minute
)

var (
	ingestUnavailable   = define(kind{wire.IngestUnavailable, wire.Critical, "Holdfast is no longer answering 503.", 0})
	requestTurnedAway   = define(kind{name: "request.turned_away", severity: wire.Warning})
	requestMisaddressed = define(kind{"request.misaddressed", wire.Warning,
		"No more signed requests have been answered 404.", 0})
	diskLow        = define(kind{wire.DiskLow, wire.Warning, "The data folder has room again.", 0})
	historyRemoved = define(kind{"history.removed", wire.Warning, "No more history has been removed early.", 0})
	storageFailing = define(kind{"storage.failing", wire.Critical, "The store has reported no more errors.", 0})
	reloadRefused  = define(kind{"reload.refused", wire.Warning,
		"The configuration file is in effect.", operatorGrace})
	jobPaused = define(kind{"job.paused", wire.Warning, "The job NAME is no longer paused.", operatorGrace})
)

func (j *judgement) judgeIntake() {
	const redeliver = " Some providers do not send again: redeliver from their side."
	const title = "Requests were turned away"
	away := j.turnedAway
	past, wereTurnedAway := j.incident(requestTurnedAway, ingestSubject)
	answered := fmt.Sprintf("Holdfast answered 503 to %s (%s).",
		phrase.Count(away.requests, "request"), away.reason) + redeliver
	switch {
	case !j.status.Healthy:
		t := j.add(ingestUnavailable, ingestSubject, wire.Trouble{
			Title: "New requests are being turned away with 503", Look: doctor(),
			Text: fmt.Sprintf("Requests cannot be stored, and are answered 503: %s.", j.status.Problem),
		})
		if t.early = away.requests == 0; !t.early {
			t.Text += " " + answered
		}
	case away.requests > 0:
		j.aged(away.last, calmAfter) // for the look that ends it
		j.add(ingestUnavailable, ingestSubject, wire.Trouble{Title: title, Text: answered, Look: doctor()})
	case wereTurnedAway:
		j.addIncident(past, wire.Trouble{Title: title, Text: fmt.Sprintf("Holdfast answered 503 to %s (%s), %s.",
			phrase.Count(past.Count, "request"), past.Detail, past.period()) + redeliver})
	}
	if i, ok := j.incident(requestMisaddressed, ingestSubject); ok {
		j.addIncident(i, wire.Trouble{Title: "Signed requests are reaching no source", Text: fmt.Sprintf(
			"Holdfast answered 404 to %s with a provider's signature or token, %s. The last was for %s. "+
				"Correct the URL at the provider, then redeliver from its side.",
			phrase.Count(i.Count, "request"), i.period(), i.Detail),
		}).early = i.Count < badSignaturesInARow
	}
}

func (j *judgement) judgeDisk() {
	const title = "The disk is running out of room"
	if !j.disk.Low {
		if j.alert(diskLow, diskSubject) != nil && !j.seenLow && !j.lasted(j.started, sweepGrace) {
			j.keep(diskLow, diskSubject, title)
		}
		return
	}
	text := fmt.Sprintf("The data folder has room for only %s more.", phrase.Size(j.status.Disk.Headroom))
	if j.disk.Full {
		text = "The data folder is full, and requests are being refused."
	}
	j.add(diskLow, diskSubject, wire.Trouble{
		Title: title, Text: text + " Deliver or discard what is waiting, free the disk, or raise storage.max_size.",
		Look: []string{"deliveries", "list", "--state", wire.Pending},
	}).acute = j.disk.Full
}

func (j *judgement) judgeStorage() {
	j.judgeDamage()
	j.judgeShrinkage()
	if i, ok := j.incident(storageFailing, diskSubject); ok {
		j.addIncident(i, wire.Trouble{Title: "The store reports errors", Look: doctor(), Text: fmt.Sprintf(
			"The store reported %s %s. The last: %s.", phrase.Count(i.Count, "error"), i.period(), i.Detail)})
	}
	if i, ok := j.incident(historyRemoved, diskSubject); ok {
		j.addIncident(i, wire.Trouble{Title: "History was removed early", Text: fmt.Sprintf(
			"To make room, history was removed before its retention ended: %s, %s. What was removed cannot be "+
				"replayed. Free the disk, raise storage.max_size, or lower storage.retention.",
			phrase.Count(i.Count, "finished request"), i.period())})
	}
}

// RemovedEarly is for upkeep.Options.OnEarlyRemoval.
func (m *Monitor) RemovedEarly(requests int) { m.record(historyRemoved, diskSubject, requests, "") }

// RemovedRejected is for upkeep.Options.OnRejectedRemoval.
func (m *Monitor) RemovedRejected(source string, requests int) {
	m.record(quarantineDropped, source, requests, "raising storage.max_size or freeing the disk")
}

// StorageFailed is told of work on the store that failed and is tried again.
func (m *Monitor) StorageFailed(doing string, err error) {
	if !errors.Is(err, wal.ErrUnavailable) && !errors.Is(err, syscall.ENOSPC) { // those have troubles of their own
		m.record(storageFailing, diskSubject, 1, doing+": "+err.Error())
	}
}

// refusal is the reloads that were refused since the configuration last took effect.
type refusal struct {
	since  time.Time
	reason string // of the last
}

// Reloaded is told the outcome of each reload.
func (m *Monitor) Reloaded(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookSoon()
	if err == nil {
		m.refusal = refusal{}
		return
	}
	if m.refusal.reason = strings.Join(strings.Fields(err.Error()), " "); m.refusal.since.IsZero() {
		m.refusal.since = m.clock.Now()
	}
}

func (j *judgement) judgeReload() {
	if r := j.refusal; !r.since.IsZero() {
		j.add(reloadRefused, configSubject, wire.Trouble{
			Title: "A reload was refused", Since: r.since, Fix: []string{"reload"},
			Text: "A reload was refused, so the old configuration is still in effect: " + r.reason,
		})
	}
}

func (j *judgement) judgeJobs() {
	for _, job := range j.status.Jobs {
		if job.State != wire.JobPaused {
			continue
		}
		text := fmt.Sprintf("A %s is paused at %s of %s",
			job.Kind, phrase.Number(job.Ended()), phrase.Number(job.Selected))
		if job.Reason != "" {
			text += ": " + job.Reason
		}
		j.add(jobPaused, job.ID, wire.Trouble{
			Title: fmt.Sprintf("A %s job is paused with %s to go", job.Kind, phrase.Count(job.Remaining, "delivery")),
			Text:  text + ".",
			Look:  []string{"jobs", "show", job.ID}, Fix: []string{"jobs", "resume", job.ID},
		})
	}
}
