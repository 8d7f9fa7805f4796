package push

import (
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"holdfast/scheduler/transport"
)

// deaf is a destination that answers without reading.
type deaf struct{ net.Conn }

func (deaf) Write(p []byte) (int, error) { return len(p), nil }

func FuzzResponse(f *testing.F) {
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: " +
		"b\r\n\r\n")
	f.Add("HTTP/1.0 503 Busy\nRetry-After: 5\nContent-Length: 2\n\nno")
	f.Fuzz(func(t *testing.T, response string) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			_, _ = theirs.Write([]byte(response)) // the reader may give up first
			_ = theirs.Close()
		}()
		x := exchanges.Get().(*exchange)
		defer x.release()
		x.deadline = time.Now().Add(time.Minute)
		result, reusable := x.run(&connection{Conn: deaf{ours}})
		if (result.Failure == "") != (result.Status >= 200) || reusable && result.Failure != "" ||
			len(result.Body) > transport.MaxResponseBody {
			t.Errorf("%+v, reusable %v", result, reusable)
		}
	})
}

func FuzzTarget(f *testing.F) {
	f.Add("a=1&%6b=2;k=3 \r\n#")
	f.Fuzz(func(t *testing.T, query string) {
		got := newTarget(&url.URL{Path: "/hooks", RawQuery: "k=own"}).with(query)
		path, merged, _ := strings.Cut(got, "?")
		values, _ := url.ParseQuery(merged)
		if path != "/hooks" || strings.ContainsAny(got, " \r\n\x00#") || len(values["k"]) != 1 ||
			values.Get("k") != "own" {
			t.Errorf("the target is %q", got)
		}
	})
}
