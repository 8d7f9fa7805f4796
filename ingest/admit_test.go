package ingest

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/internal/webhook"
	"holdfast/wal"
)

func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

func TestFiftyCopiesAtOnce(t *testing.T) {
	g := start(t, githubSource)
	together(50, func(int) { equal(t, "status", g.do(signedEvent(secret, "1", "{}")).status, 200) })
	equal(t, "accepted", g.store.SourceTotals("github").Accepted, 1)
	equal(t, "duplicates", g.store.SourceTotals("github").Duplicate, 49)

	g.time.Advance(8 * 24 * time.Hour)
	equal(t, "after the window", g.stored(g.do(signedEvent(secret, "1", "{}"))).State, event.Accepted)
}

func TestNothingIsAnsweredBeforeTheOriginalIsDurable(t *testing.T) {
	g := start(t, githubSource)
	held, release := g.holdSyncs()
	original := g.dial().send(signedEvent(secret, "1", "{}"))
	<-held
	duplicate := g.dial().send(signedEvent(secret, "1", "{}"))
	eventually(t, "both are being handled", func() bool { return g.budget.direct.Load() == 4 })

	// The power is cut the moment each answer comes, so one that beats the fsync finds no original.
	var answers [2]reply
	var disks [2]*disktest.Disk
	var listening sync.WaitGroup
	for i, c := range []client{original, duplicate} {
		listening.Go(func() {
			answers[i] = c.reply()
			disks[i] = g.disk.PowerCut(nil)
		})
	}
	await.Lull()
	release()
	listening.Wait()

	id := g.stored(answers[0]).ID
	equal(t, "the duplicate's original", g.stored(answers[1]).Original, id)
	for _, disk := range disks {
		survivor := must(wal.Open(wal.Options{Dir: "data", FS: disk.FS()}))
		_, err := survivor.Request(id)
		equal(t, "reading the original after a power cut", err, nil)
		equal(t, "Close", survivor.Close(), nil)
	}
}

func TestFailingFsyncGives503(t *testing.T) {
	leaktest.Excuse(t)
	g := start(t, githubSource)
	g.disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			return errors.New("input/output error")
		}
		return nil
	})
	for range 2 {
		answer := g.do(signedEvent(secret, "1", "{}"))
		equal(t, "status", answer.status, 503)
		equal(t, "Retry-After", answer.header.Get("Retry-After"), retryAfterSeconds)
		equal(t, "reason", g.lastReport().Reason, StorageUnavailable)
	}
	equal(t, "logged", strings.Contains(g.logText(), "input/output error"), true)
	equal(t, "a forgery", g.do(signedEvent("wrong", "1", "{}")).status, 401)
	equal(t, "dropped", g.lastReport().Dropped, true)
}

func TestRotationUnderLoad(t *testing.T) {
	g := start(t, githubSource)
	lists := []string{"['new', '" + secret + "']", "['" + secret + "', 'new', 'newer']", "'" + secret + "'"}
	var reloads atomic.Int32
	together(9, func(i int) {
		if i == 0 {
			for n := range 60 {
				g.configure("[sources.github]\nprovider = 'github'\nsecret = " + lists[n%len(lists)])
				reloads.Add(1)
				time.Sleep(time.Millisecond)
			}
			return
		}
		for c, more := g.dial(), true; more; more = reloads.Load() < 60 {
			equal(t, "status", c.send(signedEvent(secret, "", "{}")).reply().status, 200)
		}
	})
	for _, r := range g.reported() {
		equal(t, "reported secret", r.Secret, provider.Fingerprint(g.store.HashKey(), secret))
	}
	equal(t, "stored secret", g.stored(g.do(signedEvent(secret, "", "{}"))).Secret, g.lastReport().Secret)
}

func TestQuarantineIsBounded(t *testing.T) {
	const limit = 100_000
	const toml = "[storage]\nquarantine = '100KB'\n" + githubSource + tokenSource
	g := start(t, toml)
	genuine := g.stored(g.do(signedEvent(secret, "1", "{}")))

	large := g.stored(g.do(signedEvent("wrong", "", noise(limit))))
	equal(t, "large body", fmt.Sprint(large.BodyDropped, large.BodySize, g.lastReport().Dropped), fmt.Sprint(true, limit, true))

	flood := func() (written int) {
		c := g.dial()
		for range 300 {
			answer := c.send(signedEvent("wrong", "", noise(2000))).reply()
			equal(t, "status", answer.status, 401)
			if answer.header.Get(webhook.RequestIDHeader) == "" {
				equal(t, "drop reported", g.lastReport().Dropped, true)
			} else {
				written += len(g.stored(answer).Body)
			}
		}
		return written
	}
	if burst := flood(); burst < limit*3/4 || burst > limit {
		t.Errorf("a flood wrote %d bytes", burst)
	}
	g.configure(toml)
	equal(t, "written after a reload", flood(), 0)
	g.time.Advance(10 * time.Second)
	if later := flood(); later == 0 || later > 10*rejectedBytesPerSecond {
		t.Errorf("ten seconds allowed %d bytes", later)
	}
	equal(t, "within its size", g.store.SourceTotals("github").QuarantineBytes <= limit, true)
	equal(t, "another source keeps its own", string(g.stored(g.do(post("/in/token", "{}"))).Body), "{}")
	equal(t, "the genuine event", must(g.store.Request(genuine.ID)).State, event.Accepted)
}

func TestQuarantineThrottlesSmallRequests(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	g := start(t, githubSource)
	together(10, func(int) {
		c := g.dial()
		for range rejectedBurst/10 + 5 {
			c.send(post("/in/github", "")).reply()
		}
	})
	equal(t, "kept", g.store.SourceTotals("github").Rejected, rejectedBurst)
}
