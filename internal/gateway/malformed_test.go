package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

const shopHead = "POST /in/shop HTTP/1.1\r\nHost: h\r\n"

// rawSender writes to the public listener what no HTTP client would.
type rawSender struct {
	t *testing.T
	net.Conn
	answers *bufio.Reader
}

func dialRaw(t *testing.T, g *gatewaytest.Gateway) rawSender {
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.IngestURL(), "http://"))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return rawSender{t, conn, bufio.NewReader(conn)}
}

// send pauses between packets, on the real clock that sockets run on.
func (s rawSender) send(packets ...string) {
	for i, packet := range packets {
		if i > 0 {
			time.Sleep(20 * time.Millisecond)
		}
		_, err := io.WriteString(s, packet)
		check(s.t, err)
	}
}

func (s rawSender) status() int {
	response, err := http.ReadResponse(s.answers, nil)
	check(s.t, err)
	_, _ = io.Copy(io.Discard, response.Body)
	check(s.t, response.Body.Close())
	return response.StatusCode
}

func rejectedRequests(t *testing.T, g *gatewaytest.Gateway) []wire.Request {
	page, err := g.Ops.Requests(t.Context(), wire.List{Filter: wire.Filter{State: wire.Rejected}})
	check(t, err)
	return page.Items
}

func startShop(t *testing.T, source string) (*gatewaytest.Gateway, *gatewaytest.App) {
	app := gatewaytest.NewApp(t)
	return gatewaytest.Start(t, fmt.Sprintf("[sources.shop]\n%s\n[destinations.app]\nurl = %q\n[connections.c]\nsource = 'shop'\ndestination = 'app'\n",
		source, app.URL)), app
}

func TestBytesAfterAHeadWithNoLength(t *testing.T) {
	const (
		bare    = shopHead + "\r\n"
		typed   = shopHead + "Content-Type: application/json\r\n\r\n"
		sized   = shopHead + "Content-Length: 6\r\n\r\n1\r\n\r\n2"
		chunked = shopHead + "Transfer-Encoding: chunked\r\n\r\n6\r\n3\r\n\r\n4\r\n0\r\n\r\n"
	)
	for name, c := range map[string]struct {
		packets  []string
		statuses []int
		bodies   []string // in sorted order
	}{
		"in one packet":     {[]string{bare + `{"a":1}`}, []int{411}, nil},
		"in a later packet": {[]string{typed, `{"a":1}`}, []int{411}, nil},
		"after empty lines": {[]string{typed + "\r\n", "a=1"}, []int{411}, nil},
		"in capitals":       {[]string{bare + "OK"}, []int{411}, nil},
		"large":             {[]string{bare + strings.Repeat("A", 1<<20)}, []int{411}, nil},
		"HTTP/1.0":          {[]string{"PUT /in/shop HTTP/1.0\r\nContent-Type: text/plain\r\n\r\n", "GET / HTTP/1.0\r\n"}, []int{411}, nil},
		"identity":          {[]string{shopHead + "Transfer-Encoding: identity\r\n\r\nx"}, []int{411}, nil},
		"a long head":       {[]string{shopHead + "X: " + strings.Repeat("x", 9000) + "\r\n\r\nx"}, []int{411}, nil},
		"behind others":     {[]string{sized + chunked + bare + "x"}, []int{200, 200, 411}, []string{"1\r\n\r\n2", "3\r\n\r\n4"}},
		"truly no body":     {[]string{bare}, []int{200}, []string{""}},
		"an empty line":     {[]string{bare + "\r\n"}, []int{200}, []string{""}},
		"pipelined":         {[]string{bare + bare + sized + typed + chunked[:9], chunked[9:]}, []int{200, 200, 200, 200, 200}, []string{"", "", "", "1\r\n\r\n2", "3\r\n\r\n4"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, app := startShop(t, "provider = 'none'")
			s := dialRaw(t, g)
			s.send(c.packets...)
			for i, want := range c.statuses {
				if got := s.status(); got != want {
					t.Fatalf("answer %d is %d, want %d", i+1, got, want)
				}
			}
			g.Await("the deliveries", func() bool { return g.Count(event.Delivered) == len(c.bodies) })
			if got := slices.Sorted(slices.Values(app.Bodies())); !slices.Equal(got, c.bodies) || g.Count(event.Pending) > 0 {
				t.Errorf("delivered %q", got)
			}
			rejected := rejectedRequests(t, g)
			if len(rejected) != len(c.statuses)-len(c.bodies) || len(rejected) > 0 && rejected[0].Reason != "length_required" {
				t.Errorf("rejected %+v", rejected)
			}
		})
	}
}

func TestABodyThatComesAfterTheAnswerIsListed(t *testing.T) {
	g, _ := startShop(t, "provider = 'none'")
	s := dialRaw(t, g)
	for range 2 { // the wait leaves the connection fit for use
		if s.send(shopHead + "\r\n"); s.status() != 200 {
			t.Fatal("a request without a body is refused")
		}
	}
	s.send("{\"a\": 1}\n")
	if status, rejected := s.status(), rejectedRequests(t, g); status != 411 || len(rejected) != 1 || rejected[0].Source != "shop" {
		t.Errorf("%d, and rejected %+v", status, rejected)
	}
}

func TestMalformedRequestsAreListedWithoutTheirCredentials(t *testing.T) {
	const token = "canary-token-1234"
	g, _ := startShop(t, "provider = 'token'\nsecret = '"+token+"'")
	const good = "POST /in/shop?token=" + token + " HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}"
	for n, head := range []string{
		"POST /in/shop?token=" + token + " HTTP/1.1\r\n",
		"POST /in/shop HTTP/1.1 \r\nHost: h\r\nAuthorization: Bearer " + token + "\r\n",
		"POST  /in/shop/?a=1 &token=" + token + " HTTP/1.1\r\nHost: h\r\n",
		"POST http://h/in/shop HTTP/9\r\nHost: h\r\n",
		shopHead + "Authorization : Bearer " + token + "\r\n",
		shopHead + "X: a\rAuthorization: Bearer " + token + "\r\n",
		shopHead + "Content-Length: two\r\n",
		shopHead + "Transfer-Encoding: gzip, chunked\r\n",
		shopHead + "Host: again\r\nX: " + strings.Repeat("x", 9000) + "\r\n",
	} {
		s := dialRaw(t, g)
		s.send(good + head + "\r\n{}")
		if first, second := s.status(), s.status(); first != 200 || second != 400 {
			t.Errorf("%.80q: %d and %d", head, first, second)
		}
		rejected := rejectedRequests(t, g)
		if len(rejected) != n+1 || rejected[0].Reason != "malformed_request" || rejected[0].Source != "shop" {
			t.Fatalf("%.80q: rejected %+v", head, rejected)
		}
	}
	for _, r := range storedRequests(t, g) {
		if stored := fmt.Sprint(r.Request); strings.Contains(stored, token) {
			t.Errorf("stored %s", stored)
		}
	}
}
