package ingest

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/wal"
)

// onRealDisk keeps the stored bodies out of the process's memory.
func onRealDisk(t testing.TB) func(*Options) {
	return func(o *Options) { o.Store = must(wal.Open(wal.Options{Dir: t.TempDir()})) }
}

// uploader returns a function that sends one signed body, which all its calls share.
func (g *gateway) uploader(size int) func() {
	body := noise(size)
	first, rest := []byte(head("POST", "/in/github", signature(secret, body), length(size))), []byte(body)
	return func() {
		c := g.dial()
		defer c.Close()
		_, _ = (&net.Buffers{first, rest}).WriteTo(c)
		equal(g.t, "upload", c.reply().status, 200)
	}
}

// stall opens connections that each send text and then nothing, and returns a function that closes them.
func (g *gateway) stall(n int, text string) (hangUp func()) {
	var sending sync.WaitGroup
	var clients []client
	shared := []byte(text)
	for range n {
		c := g.dial()
		clients = append(clients, c)
		sending.Go(func() { _, _ = c.Write(shared) })
	}
	return func() {
		for _, c := range clients {
			_ = c.Close()
		}
		sending.Wait()
	}
}

func (g *gateway) waitingForMemory() int {
	g.budget.mu.Lock()
	defer g.budget.mu.Unlock()
	return len(g.budget.waiting)
}

func (g *gateway) smallRequestsPass() {
	g.t.Helper()
	body := noise(100_000)
	equal(g.t, "small request", g.do(signedEvent(secret, "", body)).status, 200)
	equal(g.t, "small chunked request", g.do(head("POST", "/in/github", signature(secret, body), isChunked)+chunks(body, 4096)).status, 200)
}

// The clock stands still in these tests, so nobody is evicted unless a test moves it.
func TestUploadsBeyondTheBudgetAllFinish(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	g := start(t, githubSource, onRealDisk(t))
	upload := g.uploader(5_000_000)
	together(20, func(int) { upload() })
	equal(t, "accepted", g.store.SourceTotals("github").Accepted, 20)
	g.budgetIsFree()
}

func TestDeclaringIsNotCharged(t *testing.T) {
	g := start(t, githubSource)
	for _, text := range []string{
		head("POST", "/in/github", length(32<<20)),
		head("POST", "/in/github", length(32<<20)) + "{",
		head("POST", "/in/github", length(smallBody)) + "{",
	} {
		defer g.stall(60, text)()
	}
	g.awaitConnections(180)
	g.smallRequestsPass()
	g.uploader(5_000_000)()
	equal(t, "read directly", g.budget.direct.Load() <= directBytes, true)
}

func TestStalledUploadsAreEvictedForThoseWhoWait(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	g := start(t, githubSource)
	hangUp := g.stall(8, head("POST", "/in/github", length(32<<20))+noise(8<<20))
	defer hangUp()
	eventually(t, "the budget is spent", func() bool { return g.waitingForMemory() > 0 })
	g.awaitConnections(8)
	stalled := g.conns.All()
	g.smallRequestsPass()

	// Time passes only while the genuine upload waits, so a busy machine cannot get it evicted.
	var done atomic.Bool
	go func() {
		g.uploader(25_000_000)()
		done.Store(true)
	}()
	eventually(t, "the upload is through", func() bool {
		g.budget.mu.Lock()
		waits := slices.ContainsFunc(g.budget.waiting, func(s *spool) bool { return !slices.Contains(stalled, s.conn.Socket) })
		g.budget.mu.Unlock()
		if waits {
			g.time.Advance(sweepEvery)
		}
		return done.Load()
	})
	equal(t, "evicted", slices.ContainsFunc(g.reported(), func(r Report) bool { return r.Reason == Busy }), true)
	hangUp()
	g.budgetIsFree()
}

func TestSlowUploadIsLeftAloneWhileNobodyWaits(t *testing.T) {
	g := start(t, githubSource)
	request := signedEvent(secret, "", noise(3*smallBody))
	c := g.dial().send(request[:2*smallBody])
	eventually(t, "it is charged", func() bool {
		g.budget.mu.Lock()
		defer g.budget.mu.Unlock()
		return g.budget.spooled > smallBody
	})
	g.time.Advance(time.Hour)
	equal(t, "status", c.send(request[2*smallBody:]).reply().status, 200)
}
