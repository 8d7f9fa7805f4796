package push_test

import (
	"net"
	"strings"
	"testing"

	"holdfast/internal/webhook"
	"holdfast/scheduler/transport"
)

func headers(pairs ...string) (list webhook.Headers) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, webhook.Header{Name: pairs[i], Value: pairs[i+1]})
	}
	return list
}

func TestRequestOnTheWire(t *testing.T) {
	large := strings.Repeat("\x00\xff\r\n", 1<<20)
	for name, c := range map[string]struct {
		url     string
		request webhook.Request
		want    string
	}{
		"case, order and repeats": {
			"http://HOST/a//b/../%2Fc",
			webhook.Request{Method: "PUT", Path: "/in/x", Query: "b=%zz&a", Body: []byte("x\x00"), Headers: headers(
				"cookie", "a=1", "user-AGENT", "one", "X-b", "é", "Content-Type", "a/b", "Cookie", "b=2; c",
				"User-Agent", "two", "content-type", "c/d", "X-Empty", "", "Date", "today", "x-B", "\ttab")},
			"PUT /a//b/../%2Fc?b=%zz&a HTTP/1.1\r\nHost: HOST\r\ncookie: a=1\r\nuser-AGENT: one\r\nX-b: " +
				"é\r\nContent-Type: a/b\r\n" +
				"Cookie: b=2; c\r\nUser-Agent: two\r\ncontent-type: c/d\r\nX-Empty: \r\nDate: today\r\nx-B: " +
				"\ttab\r\nContent-Length: 2\r\n\r\nx\x00",
		},
		"nothing added": {"http://HOST", webhook.Request{Method: "POST"},
			"POST / HTTP/1.1\r\nHost: HOST\r\nContent-Length: 0\r\n\r\n"},
		"bare GET": {"http://HOST", webhook.Request{Method: "GET"}, "GET / HTTP/1.1\r\nHost: HOST\r\n\r\n"},
		"GET with a body": {
			"http://HOST", webhook.Request{Method: "GET", Body: []byte(large)},
			"GET / HTTP/1.1\r\nHost: HOST\r\nContent-Length: 4194304\r\n\r\n" + large,
		},
		"password in the URL": {
			"http://me:p%40ss@HOST", webhook.Request{Method: "GET"},
			"GET / HTTP/1.1\r\nHost: HOST\r\nAuthorization: Basic bWU6cEBzcw==\r\n\r\n",
		},
		"own Host and Authorization": {
			"http://me:pass@HOST",
			webhook.Request{Method: "GET", Headers: headers("authorization", "Bearer t", "host", "app.lan")},
			"GET / HTTP/1.1\r\nauthorization: Bearer t\r\nhost: app.lan\r\n\r\n",
		},
		"invalid headers and query": {
			"http://HOST",
			webhook.Request{Method: "POST", Query: "a HTTP/1.1\r\nX: y", Body: []byte("b"), Headers: headers(
				"A", "1\r\nB: 2", "C", "\x00", "D E", "1", "", "1", "F:", "1", "Host", "\n", "Kept", "1",
				"content-length", "9", "Transfer-Encoding", "chunked")},
			"POST /?a%20HTTP/1.1%0D%0AX:%20y HTTP/1.1\r\nHost: HOST\r\nKept: 1\r\nContent-Length: 1\r\n\r\nb",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := make(chan string, 1)
			host := serve(t, func(p *peer) { got <- p.request(); p.say(ok) }).Addr().String()
			client := open(t, destination(t, strings.Replace(c.url, "HOST", host, 1), patient))
			wantStatus(t, client.Send(t.Context(), &transport.Message{Request: c.request}), 200, "ok")
			if got, want := <-got, strings.Replace(c.want, "HOST", host, 1); got != want {
				t.Errorf("got  %.400q\nwant %.400q", got, want)
			}
		})
	}
}

func TestInvalidMethodIsNeverSent(t *testing.T) {
	s := serve(t, func(p *peer) { p.request(); p.say(ok) })
	m := post("")
	m.Method = "GET /x"
	wantFailure(t, open(t, destination(t, s.url(), patient)).Send(t.Context(), m), transport.Unsendable, false)
}

func TestIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	s := serveOn(t, listener, func(p *peer) {
		if strings.Contains(p.request(), "Host: [::1]:") {
			p.say(ok)
		}
	})
	wantStatus(t, open(t, destination(t, s.url(), patient)).Send(t.Context(), post("")), 200, "ok")
}

func TestURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://u:p@app.test", "", "https://app.test/"},
		{"http://app.test:80/h#part", "z=1&a=%7e+&&", "http://app.test:80/h?z=1&a=%7e+&&"},
		{"http://app.test/h?token=t&flag", "a=1&token=x&%74oken=y&flag=1&tokens=2&a=1",
			"http://app.test/h?token=t&flag&a=1&tokens=2&a=1"},
		{"http://app.test/h?to_id=1", "TO_ID=2&to.id=2&to+id=2&to[id=2&+to_id=2&to_id%00%zz=2&a=1;to_id=2&b=;",
			"http://app.test/h?to_id=1&b=;"},
		{"http://app.test/h?to=1;f[a]=1", "to[]=2&to%5Bx%5D=2&[to]=2&f=2&f[b]=2&tos[to]=2",
			"http://app.test/h?to=1;f[a]=1&tos[to]=2"},
		{"http://app.test/h?token=t", "token", "http://app.test/h?token=t"},
		{"http://app.test/a%2Fb c/é?x=a b", "y=#", "http://app.test/a%2Fb%20c/%C3%A9?x=a%20b&y=%23"},
		{"http://[fe80::1%25eth0]:81/", "", "http://[fe80::1]:81/"},
		{"https://bücher.test/", "", "https://xn--bcher-kva.test/"},
	} {
		if got := open(t, destination(t, c[0], 0)).(transport.Addressed).SignedURL(c[1]); got != c[2] {
			t.Errorf("URL(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
