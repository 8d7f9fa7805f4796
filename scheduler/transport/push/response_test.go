package push_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/scheduler/transport"
)

// Each response is asked for twice, to show that the first leaves the connection in order.
func TestResponseFraming(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	x := func(n int) string { return strings.Repeat("x", n) }
	for name, c := range map[string]struct {
		method, response string
		hangUp           bool
		status           int
		body             string
		connections      int32
	}{
		"length":          {"", ok, false, 200, "ok", 1},
		"lower case":      {"", "HTTP/1.1 200\r\ncontent-length: 1\r\n\r\nx", false, 200, "x", 1},
		"chunked":         {"", chunked + "1;e=1\r\na\r\n2\r\nbc\r\n0\r\nT: 1\r\n\r\n", false, 200, "abc", 1},
		"chunked, 4 KiB":  {"", chunked + "1000\r\n" + x(4096) + "\r\n0\r\n\r\n", false, 200, x(4096), 1},
		"chunked, long":   {"", chunked + "2000\r\n" + x(8192) + "\r\n0\r\n\r\n", false, 200, x(4096), 1},
		"chunked, broken": {"", chunked + "1\r\na\r\nzz\r\n", false, 200, "a", 2},
		"long":            {"", "HTTP/1.1 500 E\r\nContent-Length: 9000\r\n\r\n" + x(9000), false, 500, x(4096), 1},
		"too long to drain": {"", "HTTP/1.1 500 E\r\nContent-Length: 90000\r\n\r\n" + x(90000), false, 500, x(4096),
			2},
		"cut short":          {"", "HTTP/1.1 201 C\r\nContent-Length: 9\r\n\r\nabc", true, 201, "abc", 2},
		"longer than stated": {"", ok + "HTTP/1.1 500 E\r\n\r\n", false, 200, "ok", 2},
		"until close":        {"", "HTTP/1.0 202 A\r\n\r\nabc", true, 202, "abc", 2},
		"asks to close": {"", "HTTP/1.1 200 OK\r\nconnection: close\r\nContent-Length: 0\r\n\r\n", false, 200, "",
			2},
		"interim": {"", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 H\r\nLink: x\r\n\r\n" + ok, false, 200,
			"ok", 1},
		"204":             {"", "HTTP/1.1 204 N\r\n\r\n", false, 204, "", 1},
		"304":             {"", "HTTP/1.1 304 N\r\nContent-Length: 5\r\n\r\n", false, 304, "", 1},
		"HEAD":            {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", false, 200, "", 2},
		"redirect":        {"", "HTTP/1.1 307 R\r\nLocation: /x\r\nContent-Length: 0\r\n\r\n", false, 307, "", 1},
		"bare line feeds": {"", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", false, 200, "", 2},
		"length twice": {"", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok", false, 200,
			"", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, func(p *peer) {
				for p.request() != "" && p.say(c.response) && !c.hangUp {
				}
			})
			client, m := open(t, destination(t, s.url(), patient)), post("")
			m.Method = cmp.Or(c.method, m.Method)
			wantStatus(t, client.Send(t.Context(), m), c.status, c.body)
			wantStatus(t, client.Send(t.Context(), m), c.status, c.body)
			if got := s.connections.Load(); got != c.connections {
				t.Errorf("used %d connections, want %d", got, c.connections)
			}
		})
	}
}

func TestResponseHeadersAreEvidence(t *testing.T) {
	s := serve(t, func(p *peer) {
		p.request()
		for _, b := range []byte("HTTP/1.1 429 S\r\nx-b: 1\r\nContent-Length: 0\r\nX-B:2 \r\n\r\n") {
			p.say(string(b))
		}
		p.request()
		p.say("HTTP/1.1 503 S\r\n" + strings.Repeat("A: b\r\n", 9000) + "retry-after: 7\r\nContent-Length: 0\r\n\r\n")
	})
	client := open(t, destination(t, s.url(), patient))
	first, second := client.Send(t.Context(), post("")), client.Send(t.Context(), post(""))
	if want := headers("x-b", "1", "Content-Length", "0", "X-B", "2"); !slices.Equal(first.Headers, want) {
		t.Errorf("got %v, want %v", first.Headers, want)
	}
	if got := second.Headers.Get("Retry-After"); got != "7" || len(second.Headers) > 1500 {
		t.Errorf("kept %d headers, with Retry-After %q", len(second.Headers), got)
	}
}

func TestMisbehavingDestinations(t *testing.T) {
	for name, c := range map[string]struct {
		start, forever string
		pause, timeout time.Duration
		failure        transport.Failure // "" means that the 200 stands
	}{
		"endless body": {"HTTP/1.1 200 OK\r\n\r\n", "xxxxxxxx", 0, patient, ""},
		"endless chunks": {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "8\r\nxxxxxxxx\r\n", 0, patient,
			""},
		"endless trailers": {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", "A: b\r\n", 0, patient, ""},
		"dripping body": {"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", "x", 50 * time.Millisecond, time.Hour,
			""},
		"dripping headers": {"HTTP/1.1 200 OK\r\nA: ", "x", 10 * time.Millisecond, brief, transport.Timeout},
		"endless headers":  {"HTTP/1.1 200 OK\r\n", "A: canary-canary-canary\r\n", 0, patient, transport.BadResponse},
		"endless interim":  {"", "HTTP/1.1 102 P\r\n\r\n", 0, patient, transport.BadResponse},
		"upgrade":          {"HTTP/1.1 101 S\r\n\r\n", "x", 0, patient, transport.BadResponse},
		"not HTTP":         {"", "canary", time.Second, patient, transport.BadResponse},
		"bad status":       {"HTTP/1.1 canary\r\n\r\n", "x", 0, patient, transport.BadResponse},
		"status zero":      {"HTTP/1.1 000 Z\r\n\r\n", "x", 0, patient, transport.BadResponse},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, func(p *peer) {
				p.request()
				for p.say(c.start); p.say(c.forever); {
					select {
					case <-time.After(c.pause):
					case <-p.done:
						return
					}
				}
			})
			r := open(t, destination(t, s.url(), c.timeout)).Send(t.Context(), post(""))
			if c.failure != "" {
				wantFailure(t, r, c.failure, true)
			} else if r.Status != 200 || r.Failure != "" || len(r.Body) > transport.MaxResponseBody {
				t.Errorf("got %d %q with %d bytes", r.Status, r.Failure, len(r.Body))
			}
		})
	}
}

func TestAnswerWhileStillWriting(t *testing.T) {
	const tooLarge = "HTTP/1.1 413 L\r\nContent-Length: 2\r\n\r\nno"
	m := post(strings.Repeat("x", 32<<20))
	t.Run("and hangs up", func(t *testing.T) {
		s := serve(t, func(p *peer) { p.head(); p.say(tooLarge) })
		wantStatus(t, open(t, destination(t, s.url(), patient)).Send(t.Context(), m), 413, "no")
	})
	t.Run("and stops reading", func(t *testing.T) {
		s := serve(t, func(p *peer) { p.head(); p.say(tooLarge); <-p.done })
		wantStatus(t, open(t, destination(t, s.url(), 2*brief)).Send(t.Context(), m), 413, "no")
	})
	t.Run("never", func(t *testing.T) {
		s := serve(t, func(p *peer) { <-p.done })
		wantFailure(t, open(t, destination(t, s.url(), brief)).Send(t.Context(), m), transport.Timeout, true)
	})
}
