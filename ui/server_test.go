package ui_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/replay"
	"holdfast/ui"
	"holdfast/ui/api"
)

func TestOnlyHealthAndMetricsAreOpen(t *testing.T) {
	w := newWorld(t, ui.Options{
		Metrics: func(out io.Writer) { _, _ = io.WriteString(out, "up 1") },
		Console: func(c *fasthttp.RequestCtx) { c.SetBodyString("console") },
	})
	for path, want := range map[string]string{"/healthz": "ok", "/metrics": "up 1", "/jobs": "console",
		"/api/v1/status": "unauthorized", "/api/v1/nothing": "unauthorized"} {
		if _, _, answer := exchange("GET", w.URL+path, ""); !strings.Contains(answer, want) {
			t.Errorf("%s: %s", path, answer)
		}
	}
	for _, token := range []string{"rotated", ""} {
		w.token.Store(&token)
		_, err := w.Status(t.Context())
		if refusal, ok := errors.AsType[*wire.Error](err); !ok || refusal.Code != wire.CodeUnauthorized {
			t.Errorf("with the old token: %v", err)
		}
		w.Token = token
		if _, err := w.Status(t.Context()); (err == nil) != (token != "") {
			t.Errorf("with %q: %v", token, err)
		}
	}
	w.store.StopIntake(errors.New("the disk is full"))
	if status, _, _ := exchange("GET", w.URL+"/healthz", ""); status != 503 {
		t.Error(status)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	w := newWorld(t, ui.Options{LoginLink: func(context.Context) (wire.LoginLink, error) { panic("a payload") }})
	w.file.Store(new("colour = 1"))
	for _, c := range []struct {
		method, path, body string
		status             int
		text               string
	}{
		{"GET", "/requests?event-type=x", "", 400, "event_type"},
		{"GET", "/requests?state=dead&state=pending", "", 400, "more than once"},
		{"GET", "/requests?limit=0", "", 400, "limit"},
		{"GET", "/requests?limit=1001", "", 400, "limit"},
		{"GET", "/requests?cursor=x", "", 400, "cursor"},
		{"GET", "/requests?order=up", "", 400, "oldest"},
		{"GET", "/requests?source=githib", "", 400, "has github"},
		{"GET", "/deliveries?state=rejected", "", 400, "of requests"},
		{"GET", "/export?since=soon", "", 400, "since"},
		{"GET", "/requests/req_00000000000000000000", "", 404, "not stored"},
		{"GET", "/trace?id=evt_1", "", 404, "evt_1"},
		{"GET", "/pause", "", 405, "POST"},
		{"DELETE", "/jobs", "", 405, "POST or GET"},
		{"HEAD", "/status", "", 405, ""},
		{"GET", "/status/", "", 404, "nothing at this path"},
		{"GET", "/jobs//pause", "", 404, "nothing at this path"},
		{"POST", "/destinations/a%2Fb/pause", "", 404, "a/b"},
		{"POST", "/pause", `{"destination":"app"}`, 400, "no body"},
		{"POST", "/destinations/ap/pause", "", 404, "has app"},
		{"POST", "/jobs", `{"kind":"discard","filter":{"state":"dead","target":"app"}}`, 400, "target"},
		{"POST", "/jobs", `{"kind":"retry","rate":"fast"}`, 400, "rate cannot be"},
		{"POST", "/jobs", `{} {}`, 400, "more than one"},
		{"POST", "/try", `{"filter":"(","request":{"body":"{}"}}`, 400, "filter: "},
		{"POST", "/reload", "", 422, "colour"},
		{"POST", "/login-links", "", 500, "its log"},
		{"GET", "/openapi.json", "", 200, "Holdfast admin API"},
	} {
		if status, _, answer := w.call(c.method, c.path, c.body); status != c.status ||
			!strings.Contains(answer, c.text) {
			t.Errorf("%s %s: %d %s", c.method, c.path, status, answer)
		}
	}
}

func TestABodyOfManyValuesIsRefusedBeforeItIsDecoded(t *testing.T) {
	w := newWorld(t, ui.Options{})
	const many = 2 * replay.MaxIDs
	for _, c := range []struct {
		name, path, body, text string
		status                 int
	}{
		{"headers", "/try", `{"connection":"main","request":{"headers":[` + strings.Repeat("{},", many) + `{}]}}`,
			`200,000 JSON values"`, 413},
		{"IDs", "/previews", `{"kind":"retry","ids":[` + strings.Repeat(`"",`, many) + `""]}`,
			"200001 IDs are more than the 100000 that one job takes; a filter has no limit", 413},
		{"a payload's own", "/try",
			`{"connection":"main","request":{"body":"[` + strings.Repeat("0,", many) + `0]"}}`, "", 200},
	} {
		status, _, answer := w.call("POST", c.path, c.body)
		if status != c.status || !strings.Contains(answer, c.text) {
			t.Errorf("%s: %d %.200s", c.name, status, answer)
		}
	}
}

func TestABackupThatFailsNeverLooksWhole(t *testing.T) {
	var size atomic.Int64
	var failure atomic.Pointer[error]
	w := newWorld(t, ui.Options{Backup: func(_ context.Context, out io.Writer) error {
		_, err := out.Write(make([]byte, size.Load()))
		if f := *failure.Load(); f != nil {
			return f
		}
		return err
	}})
	for _, n := range []int64{0, 10, 1 << 20, 1<<20 + 1} {
		for _, cause := range []error{nil, errors.New("unreadable"), io.EOF} {
			size.Store(n)
			failure.Store(&cause)
			var out bytes.Buffer
			if err := w.Backup(t.Context(), &out); (err == nil) != (cause == nil) ||
				cause == nil && int64(out.Len()) != n {
				t.Errorf("%d bytes and then %v: got %d and %v", n, cause, out.Len(), err)
			}
			request := must(http.NewRequest("GET", w.URL+api.Prefix+"/backup", nil))
			request.Header.Set("Authorization", "Bearer "+w.Token)
			response, err := http.DefaultClient.Do(request)
			must(0, err)
			_, err = io.ReadAll(response.Body)
			if response.Body.Close(); (err == nil && response.StatusCode == 200) != (cause == nil) {
				t.Errorf("%d bytes and then %v: net/http got %d and %v", n, cause, response.StatusCode, err)
			}
		}
	}
}

func TestCancellingACallEndsItAndItsStream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	w := newWorld(t, ui.Options{Backup: func(_ context.Context, out io.Writer) (err error) {
		defer close(ended)
		for cancel(); err == nil; {
			_, err = out.Write(make([]byte, 1<<16))
		}
		return err
	}})
	if err := w.Backup(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	<-ended
}
