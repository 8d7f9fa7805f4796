package pull

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport"
)

// A batch leaves after one fillStep in which nothing joined it, or after maxFillSteps.
// These wait for other goroutines and not for the world, so they use real time.
const (
	fillStep     = time.Millisecond
	maxFillSteps = 8
)

// Serve answers a request for /pull/<name>/<rest>, whose body has been read.
func (q *Queue) Serve(ctx *fasthttp.RequestCtx, rest string) {
	ctx.SetContentType("application/json")
	ctx.Response.Header.Set("Cache-Control", "no-store")
	polling := rest == ""
	switch {
	case !q.authorized(ctx.Request.Header.Peek("Authorization")):
		ctx.Response.Header.Set("WWW-Authenticate", "Bearer")
		fail(ctx, fasthttp.StatusUnauthorized, "send the destination's token as Authorization: Bearer")
		return
	case !polling && rest != replyPath:
		fail(ctx, fasthttp.StatusNotFound, "use /pull/NAME or /pull/NAME/"+replyPath)
		return
	case !ctx.IsPost():
		ctx.Response.Header.Set("Allow", "POST")
		fail(ctx, fasthttp.StatusMethodNotAllowed, "use POST")
		return
	}
	asked, err := parseAsk(ctx.QueryArgs())
	if err != nil {
		fail(ctx, fasthttp.StatusBadRequest, err.Error())
		return
	}
	given, err := parseAnswers(ctx.Request.Body())
	if err != nil {
		fail(ctx, fasthttp.StatusBadRequest, err.Error())
		return
	}
	// The poll opens before the answers free the lane, so that its next Sends find it.
	var p *poll
	q.mu.Lock()
	q.lastContact = q.clock.Now()
	if polling && !q.draining {
		p = q.open(asked)
	}
	expired := []string{}
	given.results(func(lease string, result transport.Result) {
		if !q.finish(lease, result) {
			expired = append(expired, lease)
		}
	})
	q.mu.Unlock()

	expiredJSON, _ := json.Marshal(expired) // strings always marshal
	switch {
	case p != nil:
		q.fill(ctx, p)
		sortByArrival(p.reply.Bytes()[len(batchOpening):])
		fmt.Fprintf(&p.reply, "],\"expired\":%s}\n", expiredJSON)
		ctx.Response.SetBodyRaw(p.reply.Bytes())
	case polling:
		ctx.Response.Header.Set("Retry-After", "1")
		fail(ctx, fasthttp.StatusServiceUnavailable, "the destination is stopping; any answers were taken")
	default:
		fmt.Fprintf(ctx, "{\"expired\":%s}\n", expiredJSON)
	}
}

// sortByArrival orders a batch in place, since Sends join it as their goroutines happen to run.
// Each delivery is one line, and the text of IDs sorts by arrival.
func sortByArrival(batch []byte) {
	separator := []byte("\n,")
	fromID := func(line []byte) []byte {
		_, rest, _ := bytes.Cut(line, []byte(`"delivery_id"`))
		return rest
	}
	byID := func(a, b []byte) int { return bytes.Compare(fromID(a), fromID(b)) }
	if lines := bytes.Split(bytes.TrimSpace(batch), separator); !slices.IsSortedFunc(lines, byID) {
		slices.SortFunc(lines, byID)
		copy(batch, bytes.Join(lines, separator))
	}
}

func (q *Queue) authorized(header []byte) bool {
	scheme, token, _ := bytes.Cut(header, []byte(" "))
	token = bytes.TrimSpace(token)
	hash := sha256.Sum256(token) // hides the token's length too
	return subtle.ConstantTimeCompare(hash[:], q.tokenHash[:]) == 1 && len(token) > 0 &&
		bytes.EqualFold(scheme, []byte("Bearer"))
}

// fail closes the connection, so that a stranger holds none.
func fail(ctx *fasthttp.RequestCtx, status int, message string) {
	ctx.SetConnectionClose()
	ctx.SetStatusCode(status)
	_ = json.NewEncoder(ctx).Encode(map[string]string{"error": message}) // writes to memory
}

// open needs q.mu.
func (q *Queue) open(asked ask) *poll {
	p := &poll{ask: asked, started: make(chan struct{}), sealed: make(chan struct{}), waited: make(chan struct{})}
	p.timer = q.clock.AfterFunc(asked.wait, func() { close(p.waited) })
	p.reply.WriteString(batchOpening)
	q.asking = append(q.asking, p)
	q.openPolls++
	close(q.pollOpened)
	q.pollOpened = make(chan struct{})
	return p
}

// fill waits until p's batch is ready to leave, which it may do empty.
func (q *Queue) fill(ctx *fasthttp.RequestCtx, p *poll) {
	defer p.timer.Stop()
	gone, stopWatching := watchForHangUp(ctx.Conn())
	select {
	case <-p.started:
		q.linger(p)
	case <-p.sealed:
	case <-p.waited:
	case <-gone:
	}
	hungUp := stopWatching()

	q.mu.Lock()
	defer q.mu.Unlock()
	q.seal(p)
	q.openPolls--
	q.lastContact = q.clock.Now()
	q.lastBytes = min(p.reply.Len(), batchBytes)
	if hungUp {
		for _, lease := range p.leases {
			q.finish(lease, transport.Result{Unsent: true})
		}
		p.reply.Truncate(len(batchOpening))
		ctx.SetConnectionClose()
	}
}

func (q *Queue) linger(p *poll) {
	step := time.NewTicker(fillStep)
	defer step.Stop()
	size := 1
	for range maxFillSteps {
		select {
		case <-p.sealed:
			return
		case <-step.C:
		}
		before := size
		q.mu.Lock()
		size = len(p.leases)
		q.mu.Unlock()
		if size == before {
			return
		}
	}
}

// watchForHangUp reads from a connection whose client has nothing more to say
// until it is answered. Anything but silence ends that connection's use.
func watchForHangUp(conn net.Conn) (gone <-chan struct{}, stop func() (hungUp bool)) {
	// A deadline fails to be set only on a closed connection, where the read fails too.
	_ = conn.SetReadDeadline(time.Time{})
	done := make(chan struct{})
	var err error
	go func() {
		_, err = conn.Read(make([]byte, 1))
		close(done)
	}()
	return done, func() bool {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
		<-done
		_ = conn.SetReadDeadline(time.Time{})
		return !os.IsTimeout(err)
	}
}
