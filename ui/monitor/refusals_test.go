package monitor_test

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

// halfClosed sends bytes, ends its side of the connection, and wants a status.
func (r *rig) halfClosed(raw string, want int) {
	r.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.IngestURL(), "http://"))
	check(r.t, err)
	defer conn.Close()
	_, err = conn.Write([]byte(raw))
	check(r.t, err)
	check(r.t, conn.(*net.TCPConn).CloseWrite())
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(r.t, err)
	defer answer.Body.Close()
	if answer.StatusCode != want {
		r.t.Fatalf("answered %d, want %d", answer.StatusCode, want)
	}
}

func TestRefusalsOfTheProviderAreTroubles(t *testing.T) {
	const sized, chunked, rejected = "Content-Length: 9\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n", "request.rejected src"
	for _, c := range []struct {
		name, line, rest string
		status           int
		trouble          string
		stored           bool
	}{
		{"path", "POST /in/scr", sized + `{"id":12}`, 404, "request.misaddressed ingest", false},
		{"method", "GET /in/src", "\r\n", 405, rejected, true},
		{"cut body", "POST /in/src", sized + "{", 408, rejected, false},
		{"no body", "POST /in/src", sized, 408, rejected, false},
		{"cut chunk", "POST /in/src", chunked + "2\r\n{}\r", 408, rejected, false},
		{"chunk size", "POST /in/src", chunked + "zz\r\n{}\r\n0\r\n\r\n", 400, rejected, true},
		{"chunk end", "POST /in/src", chunked + "1\r\n{}\r\n0\r\n\r\n", 400, rejected, true},
	} {
		for provider, proofs := range map[string][2]string{
			"token":  {"Authorization: Bearer guess", "Authorization: Bearer source-secret"},
			"github": {"Accept: */*", "X-Hub-Signature-256: " + wrongSignature},
		} {
			t.Run(provider+" "+c.name, func(t *testing.T) {
				app := gatewaytest.NewApp(t)
				r := &rig{Gateway: gatewaytest.Start(t, strings.Replace(pipeline(app, "", ""), "github", provider, 1)), t: t, app: app}
				head := c.line + " HTTP/1.1\r\nHost: holdfast.test\r\n"
				if c.status != 400 { // which is a trouble from anyone
					r.halfClosed(head+proofs[0]+"\r\n"+c.rest, c.status)
					r.troubled()
				}
				r.halfClosed(head+proofs[1]+"\r\n"+c.rest, c.status)
				r.says(r.troubled(c.trouble), "redeliver from")
				status := r.status()
				if got := status.Troubles[0]; got.Fix != nil || (got.Look != nil) != c.stored || (status.Requests[wire.Rejected] > 0) != c.stored {
					t.Errorf("the trouble is %+v, with the requests %v", got, status.Requests)
				}
			})
		}
	}
}

func TestReplayIsSuggestedOnlyWhileItCanRecover(t *testing.T) {
	r := start(t, "", "")
	r.answered([]byte("POST /in/src HTTP/1.1\r\nHost: h\r\nContent-Length: 999999999999\r\n\r\n{"), 413)
	r.answered(r.signedWith("right", "/in/src"), 401)
	r.change(false, strings.Replace(pipeline(r.app, "", ""), "source-secret", "right", 1))
	r.says(r.troubled("request.rejected src"), "rejected 2 requests", "No body was kept of 1 request")
	r.fix(r.trouble("request.rejected", "src"), 1)
	r.says(r.troubled("request.rejected src"), "rejected 1 request", "body too large", "redeliver")
	if fix := r.trouble("request.rejected", "src").Fix; fix != nil {
		t.Errorf("it still suggests %q", fix)
	}
}

func TestANewTroubleIsStoredAtOnceAndItsRepeatsAreNot(t *testing.T) {
	r := start(t, "", "")
	// The clock stands still, so no look comes.
	stored := func(note, text string) func() bool {
		return func() bool {
			value, _ := wal.Records[[]byte]("monitor").Get(r.Store, note)
			return strings.Contains(string(value), text)
		}
	}
	cut := func(note, text string, want ...string) {
		t.Helper()
		r.Await("the note with "+text, stored(note, text))
		check(t, r.Store.Sync())
		r.PowerCut()
		r.troubled(want...)
		r.after(0)
	}
	r.after(time.Second)
	r.refused(wrongSignature)
	cut("incidents", "request.rejected", "request.rejected src")
	r.answered(r.signedWith("right", "/in/scr"), 404)
	cut("incidents", "request.misaddressed", "request.rejected src", "request.misaddressed ingest")
	r.refused(wrongSignature)
	r.refused(wrongSignature)
	cut("source/src", `"in_a_row":3`, "source.rejecting src", "request.misaddressed ingest")

	r.Await("the look of the start to have passed", stored("alerts", "source.rejecting"))
	for range 20 {
		r.refused(wrongSignature)
	}
	if r.AwaitCommits(); stored("incidents", `"count":23`)() {
		t.Error("a repeat was stored without a look")
	}
}
