package ingest

import (
	"bytes"
	"regexp"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
)

// By HTTP's rules a request with no length has no body. A sender that writes one anyway would
// get a 200 for an event that is gone, so it is given a moment for its bytes to arrive.
const (
	bodyWait         = 300 * time.Millisecond
	promisedBodyWait = time.Second // when the head speaks of a body
)

var (
	requestLine  = regexp.MustCompile(`^[A-Z]+ +\S+ +HTTP/\d`)
	requestStart = regexp.MustCompile(`^[A-Z]+ +(/|https?://)`)
)

// lacksLength reports whether a head says nothing of its body's length.
func (x *exchange) lacksLength() bool {
	if x.size != 0 {
		return false
	}
	_, declared := x.sent.Headers.Lookup(fasthttp.HeaderContentLength)
	return !declared
}

// waitFor returns how long to wait for a body that has no length.
func waitFor(sent *webhook.Request) time.Duration {
	switch {
	case sent.Method == fasthttp.MethodGet || sent.Method == fasthttp.MethodHead:
		return 0
	case sent.Headers.Get(fasthttp.HeaderContentType) != "" || sent.Headers.Get(fasthttp.HeaderExpect) != "":
		return promisedBodyWait
	}
	return bodyWait
}

// bodyFollows reports whether a head is followed by anything but a pipelined request or empty lines.
// last says that the sender has announced no further request.
func (c *conn) bodyFollows(wait time.Duration, last bool) bool {
	if wait == 0 && len(c.frame.unread()) == 0 {
		return false
	}
	c.AwaitPeer()
	defer c.Work()
	_ = c.SetReadDeadline(time.Now().Add(max(wait, bodyWait))) // a failure fails the read too
	for buffer := make([]byte, usualHead); ; {
		unread := c.frame.unread()
		rest := bytes.TrimLeft(unread, "\r\n")
		switch {
		case len(unread) > maxHead:
			return true
		case len(rest) == 0:
		case last || rest[0] < 'A' || rest[0] > 'Z':
			return true
		case bytes.IndexByte(rest, '\n') >= 0:
			return !requestLine.Match(rest)
		}
		n, _ := c.Conn.Read(buffer) // fasthttp meets the error again, unless it is the deadline
		if n == 0 {
			return len(rest) > 0 && !requestLine.Match(rest)
		}
		c.frame.keep(buffer[:n])
	}
}

// lateBody reports whether what fasthttp could not read is the body of the request before, which had no length.
func (c *conn) lateBody() bool {
	start := strings.TrimSpace(c.frame.headText())
	return c.lengthless != nil && start != "" && !requestStart.MatchString(start)
}
