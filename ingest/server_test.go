package ingest

import (
	"context"
	"errors"
	"testing"

	"github.com/valyala/fasthttp"
)

func (g *gateway) awaitConnections(n int) {
	g.t.Helper()
	eventually(g.t, "the connections are as many as expected", func() bool { return len(g.conns.All()) == n })
}

func TestShutdownServesWhatItHasAccepted(t *testing.T) {
	polling := make(chan struct{})
	g := start(t, githubSource, withPull(func(ctx *fasthttp.RequestCtx, _ string) {
		close(polling)
		<-ctx.Done()
	}))
	idle := g.dial()
	equal(t, "before", idle.send(signedEvent(secret, "", "{}")).reply().closes, false)
	poll := g.dial().send(head("GET", "/pull/home"))
	<-polling
	request := signedEvent(secret, "", "{}")
	silent, uploading := g.dial(), g.dial().send(request[:len(request)-1])
	g.awaitConnections(4)

	stopped := make(chan error, 1)
	go func() { stopped <- g.Shutdown(t.Context()) }()
	equal(t, "the idle connection", idle.reply().status, 0)
	for _, c := range []client{silent.send(request), uploading.send("}"), poll} {
		answer := c.reply()
		equal(t, "status", answer.status, 200)
		equal(t, "closes", answer.closes, true)
	}
	equal(t, "Shutdown", <-stopped, nil)
	equal(t, "accepted", g.store.SourceTotals("github").Accepted, 3)
}

func TestShutdownCutsOffAtItsDeadline(t *testing.T) {
	g := start(t, githubSource)
	stalled := g.dial().send(head("POST", "/in/github", length(2)) + "{")
	eventually(t, "it is being read", func() bool { return g.budget.direct.Load() == 2 })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, "cancelled", errors.Is(g.Shutdown(ctx), context.Canceled), true)
	equal(t, "answer", stalled.reply().status, 0)
	g.budgetIsFree()
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	g := start(t, githubSource)
	g.conns.SetLimit(3)

	held, release := g.holdSyncs()
	committing := g.dial().send(signedEvent(secret, "", "{}"))
	<-held
	oldest, younger := g.dial(), g.dial()
	newest := g.dial().send(signedEvent(secret, "", "{}"))
	equal(t, "the oldest idle one", oldest.reply().status, 0)
	release()
	for _, c := range []client{committing, newest, younger.send(signedEvent(secret, "", "{}"))} {
		equal(t, "status", c.reply().status, 200)
	}
}
