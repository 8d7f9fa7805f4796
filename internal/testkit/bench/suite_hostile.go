//go:build linux

package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	uploads    = 20
	uploadSize = 25_000_000
	siegeTime  = 3 * time.Second // at the least

	maxResidentMB = 300
	maxAnswerTime = time.Second
)

var hostileCase = flag.String("case", "", "run only the hostile suite's case of this `NAME`")

// attack is what is sent at once, beside a trickle of genuine small requests.
type attack struct {
	name                                          string
	idle, declared, stalled, uploads, flood, bomb bool
	random, tls                                   bool // the uploads do not compress; both sides use TLS
}

func (b *bench) hostile() {
	all := attack{name: "all", idle: true, declared: true, uploads: true, flood: true, bomb: true}
	random := all
	random.name, random.random = "all-random", true
	secure, stalled := random, random
	secure.name, secure.tls = "all-tls", true
	stalled.name, stalled.stalled = "all-stalled", true
	cases := []attack{
		{name: "idle", idle: true}, {name: "declared", declared: true}, {name: "flood", flood: true},
		{name: "bomb", bomb: true}, {name: "uploads", uploads: true},
		{name: "uploads-random", uploads: true, random: true},
		{name: "stalled", stalled: true, uploads: true}, all, random, secure, stalled,
	}
	cases = slices.DeleteFunc(cases, func(a attack) bool { return *hostileCase != "" && a.name != *hostileCase })
	if len(cases) == 0 {
		panic("the hostile suite has no case " + *hostileCase)
	}
	var lost []string
	for _, a := range cases {
		if !b.besiege(a) {
			lost = append(lost, a.name)
		}
	}
	if len(lost) > 0 {
		panic(fmt.Sprintf("%v refused an upload, took %d MB or answered in over %s",
			lost, maxResidentMB, maxAnswerTime))
	}
}

// siege is a rig under attack. Uploads go to its usual source, and all else to one whose filter reads the body.
type siege struct {
	*rig
	over    atomic.Bool
	running sync.WaitGroup
	conns   []net.Conn
}

func (b *bench) besiege(a attack) (withstood bool) {
	var smallDelivered atomic.Int64
	count := func(http.ResponseWriter, *http.Request) { smallDelivered.Add(1) }
	smallSink := httptest.NewServer(http.HandlerFunc(count))
	defer smallSink.Close()
	large := synthetic(uploadSize)[:1]
	if a.random {
		_, _ = rand.NewChaCha8([32]byte{}).Read(large[0]) // never fails
	}
	connection := fmt.Sprintf(`filter = '.event_type == "issues"'
[sources.small]
provider = 'github'
secret = %q
[destinations.small]
url = %q
[connections.small]
source = 'small'
destination = 'small'
filter = '.body | .. | objects | .action == "updated"'`, secret, smallSink.URL)
	s := &siege{rig: b.start(setup{bodies: large, tls: a.tls, connection: connection})}
	defer s.stop()
	defer s.lift()
	sendUploads := s.prepareUploads(a)

	var sent int64
	var slowest, slowestRefusal time.Duration
	s.repeat(20*time.Millisecond, func() {
		body := usualBodies.appendEvent(nil, int(sent))
		slowest = max(slowest, s.expect(200, signedHead("small", body, ""), body))
		sent++
	})
	overLimit := postHead("small", 33<<20, "")
	longHead := postHead("small", 0, "X-Long: "+strings.Repeat("a", 70<<10)+"\r\n")
	s.repeat(200*time.Millisecond, func() {
		slowestRefusal = max(slowestRefusal, s.expect(413, overLimit), s.expect(431, longHead))
	})
	s.open(a)
	began, outcome, allAccepted := time.Now(), "", true
	if a.uploads {
		got := s.measure(sendUploads)
		allAccepted = got.acked == uploads
		outcome = fmt.Sprintf("; %d of %d uploads accepted, the last after %.1f s",
			got.acked, uploads, quantile(got.ackMillis, 1)/1000)
	}
	time.Sleep(siegeTime - time.Since(began))
	s.lift()
	await("the small requests to arrive", func() bool { return smallDelivered.Load() >= sent })
	peak := s.proc("status", "VmHWM") << 10 / 1e6
	report(a.name, "peak %d MB; slowest of %d small requests %.0f ms; slowest refusal %.0f ms%s",
		peak, sent, millis(slowest), millis(slowestRefusal), outcome)
	return allAccepted && peak < maxResidentMB && max(slowest, slowestRefusal) < maxAnswerTime
}

func (s *siege) open(a attack) {
	if a.idle {
		s.hold(1000, nil)
		s.hold(1000, []byte("POST /in/small HTTP/1.1\r\nHost: a"))
	}
	if a.declared {
		s.hold(500, postHead("s0", 32<<20, ""))
	}
	if a.stalled {
		s.hold(500, append(postHead("s0", 32<<20, ""), make([]byte, 2_000_000)...))
	}
	if a.flood {
		body := usualBodies.appendEvent(nil, 0)
		forged := postHead("small", len(body), "X-Hub-Signature-256: sha256="+strings.Repeat("0", 64)+"\r\n")
		for range 32 {
			conn := s.dial()
			s.conns = append(s.conns, conn)
			s.repeat(0, func() { _ = exchange(conn, forged, body) })
		}
	}
	if a.bomb {
		var bomb bytes.Buffer
		member := gzip.NewWriter(&bomb)
		must(member.Write(make([]byte, 10<<20)))
		check(member.Close())
		gigabyte := bytes.Repeat(bomb.Bytes(), 100)
		deep := []byte(strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000))
		s.repeat(100*time.Millisecond, func() {
			s.expect(200, signedHead("small", gigabyte, "Content-Encoding: gzip\r\n"), gigabyte)
			s.expect(200, signedHead("small", deep, ""), deep)
		})
	}
}

// prepareUploads signs the uploads ahead, so that they do start at once.
func (s *siege) prepareUploads(a attack) (send func()) {
	var heads [][]byte
	var body []byte
	for n := 0; a.uploads && n < uploads; n++ {
		body = s.bodies.appendEvent(body[:0], n)
		heads = append(heads, append(signedHead("s0", body, ""), body[:headSize]...))
	}
	return func() {
		var sending sync.WaitGroup
		for _, head := range heads {
			n := s.ledger.send(time.Now())
			sending.Go(func() {
				conn := s.dial()
				defer conn.Close()
				s.ledger.answer(n, uploadSize, exchange(conn, head, s.bodies[0]) == 200)
			})
		}
		sending.Wait()
	}
}

// hold opens connections that each send text, and then nothing.
func (s *siege) hold(n int, text []byte) {
	for range n {
		conn := s.dial()
		s.conns = append(s.conns, conn)
		s.running.Go(func() { _, _ = conn.Write(text) }) // the gateway may hang up
	}
}

func (s *siege) repeat(pause time.Duration, act func()) {
	s.running.Go(func() {
		for ; !s.over.Load(); time.Sleep(pause) {
			act()
		}
	})
}

func (s *siege) lift() {
	s.over.Store(true)
	for _, conn := range s.conns {
		_ = conn.Close()
	}
	s.running.Wait()
}

func (s *siege) dial() net.Conn {
	conn := must(net.Dial("tcp", gatewayAddress))
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	if s.clientTLS == nil {
		return conn
	}
	secure := tls.Client(conn, s.clientTLS)
	check(secure.Handshake())
	return secure
}

// expect sends a request on a new connection, and returns how long its answer took.
func (s *siege) expect(status int, parts ...[]byte) time.Duration {
	began := time.Now()
	conn := s.dial()
	defer conn.Close()
	if got := exchange(conn, parts...); got != status {
		panic(fmt.Sprintf("answered %d in place of %d", got, status))
	}
	return time.Since(began)
}

// exchange returns the answer's status, or 0 if there was none.
func exchange(conn net.Conn, parts ...[]byte) int {
	request := net.Buffers(parts)
	_, _ = request.WriteTo(conn) // a refusal may come first
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer answer.Body.Close()
	_, _ = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode
}

func postHead(source string, size int, headers string) []byte {
	return fmt.Appendf(nil,
		"POST /in/%s HTTP/1.1\r\nHost: %s\r\nX-GitHub-Event: issues\r\nContent-Length: %d\r\n%s\r\n",
		source, gatewayAddress, size, headers)
}

func signedHead(source string, body []byte, headers string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	headers += fmt.Sprintf("X-GitHub-Delivery: %x\r\nX-Hub-Signature-256: sha256=%x\r\n", rand.Uint64(), mac.Sum(nil))
	return postHead(source, len(body), headers)
}
