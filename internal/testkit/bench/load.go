//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// load is GitHub-style signed traffic. It ends after duration or count, whichever is set.
type load struct {
	connections int // 64 by default
	duration    time.Duration
	count       int
	rate        float64 // events a second, with latency counted from the planned time; 0 is flat out
}

// eventID is scattered, as real ones are: sorted IDs would flatter an index.
func eventID(n int) string { return fmt.Sprintf("%016x-%016x", uint64(n)*0x9e3779b97f4a7c15, n) }

// send returns once every request has been answered.
func (r *rig) send(l load) {
	began := time.Now()
	deadline := began.Add(cmp.Or(l.duration, time.Hour))
	var turns atomic.Int64
	next := func() (at time.Time, ok bool) {
		turn, at := turns.Add(1), time.Now()
		if l.rate > 0 {
			at = began.Add(time.Duration(float64(turn) / l.rate * float64(time.Second)))
		}
		return at, turn <= int64(cmp.Or(l.count, math.MaxInt)) && at.Before(deadline)
	}
	var senders sync.WaitGroup
	for range cmp.Or(l.connections, 64) {
		senders.Go(func() {
			for !r.sendOverOneConnection(next) && time.Now().Before(deadline) {
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	senders.Wait()
}

// sendOverOneConnection reports whether the load has ended, rather than the connection.
func (r *rig) sendOverOneConnection(next func() (time.Time, bool)) bool {
	conn, err := net.DialTimeout("tcp", gatewayAddress, time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	if r.clientTLS != nil {
		conn = tls.Client(conn, r.clientTLS)
	}
	var (
		body, request []byte
		response      fasthttp.Response
		in            = bufio.NewReader(conn)
		mac           = hmac.New(sha256.New, []byte(secret))
	)
	for at, ok := next(); ok; at, ok = next() {
		time.Sleep(time.Until(at))
		n := r.ledger.send(at)
		body = r.bodies.appendEvent(body[:0], n)
		mac.Reset()
		mac.Write(body)
		request = fmt.Appendf(request[:0], "POST /in/s%d HTTP/1.1\r\nHost: %s\r\n"+
			"User-Agent: GitHub-Hookshot/0a1b2c3\r\nAccept: */*\r\n"+
			"Content-Type: application/json\r\nX-GitHub-Event: issues\r\nX-GitHub-Hook-ID: 1234567\r\n"+
			"X-GitHub-Delivery: %s\r\nX-Hub-Signature-256: sha256=%x\r\nContent-Length: %d\r\n\r\n",
			n%r.sources, gatewayAddress, eventID(n), mac.Sum(nil), len(body))
		request = append(request, body...)
		err := conn.SetDeadline(time.Now().Add(10 * time.Second)) // GitHub's own limit
		if err == nil {
			_, err = conn.Write(request)
		}
		if err == nil {
			err = response.Read(in)
		}
		r.ledger.answer(n, len(body), err == nil && response.StatusCode()/100 == 2)
		if err != nil || response.ConnectionClose() {
			return false
		}
	}
	return true
}
