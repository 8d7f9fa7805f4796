package gateway_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/await"
	"holdfast/internal/testkit/disktest"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

func TestNothingThatReadsWaitsForAStalledDisk(t *testing.T) {
	slow(t)
	t.Parallel()
	g, app := start(t, "", "")
	app.Answer(http.StatusUnprocessableEntity)
	dead := g.AwaitState(g.Send("src", ""), event.Dead).ID
	check(t, g.Scheduler.Pause("app"))
	pending := g.Send("src", "")

	jar, err := cookiejar.New(nil)
	check(t, err)
	client := &http.Client{Jar: jar}
	login, err := client.PostForm(g.AdminURL()+"/login", url.Values{"token": {g.AdminToken()}})
	check(t, err)
	check(t, login.Body.Close())

	stalled, release := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(stalled) })
	g.Disk.Intercept(func(op disktest.Op) error {
		if op.SyncsLog() {
			stall()
		}
		if op.Sync {
			<-release
		}
		return nil
	})
	var writers sync.WaitGroup
	defer writers.Wait()
	defer close(release)
	raw, discard := gatewaytest.Wire(g.Event("src", nil)), wire.Submission{Kind: wire.Discard, Filter: wire.Filter{State: wire.Dead}}
	writers.Go(func() { _, _, _ = gatewaytest.Exchange(g.IngestURL(), raw) })
	await.Receive(t, "the stall", stalled)
	writers.Go(func() { _, _ = g.Ops.Submit(t.Context(), discard) })

	const says = "the disk is stalled"
	pages := map[string]string{
		"/": says, "/dead": says, "/requests": says, "/deliveries?state=dead": says, "/jobs": says, "/flow": says,
		"/requests/" + dead.Request.String(): says, "/api/v1/status": says,
		"/api/v1/dead-letters": dead.String(), "/api/v1/deliveries?state=dead": dead.String(), "/api/v1/deliveries?state=pending": pending.String(),
		"/api/v1/trace?id=" + dead.String(): dead.String(), "/api/v1/export?state=dead": dead.Request.String(),
		"/api/v1/stats": "", "/api/v1/jobs": "", "/api/v1/actions": "", "/api/v1/tail": "", "/metrics": `type="ingest.unavailable"`,
	}
	read := func(path string) string {
		r, err := http.NewRequest(http.MethodGet, g.AdminURL()+path, nil)
		check(t, err)
		r.Header.Set("Authorization", "Bearer "+g.AdminToken())
		var answer *http.Response
		var answered atomic.Bool
		go func() {
			defer answered.Store(true)
			answer, err = client.Do(r) //nolint:bodyclose // below
		}()
		// Less than it takes for a stall to be declared, after which a write gives up waiting too.
		for wait := (await.Wait{Extra: 2500*time.Millisecond - await.Patience}); !answered.Load(); {
			if !wait.Pause() {
				t.Fatalf("%s waits for the disk", path)
			}
		}
		check(t, err)
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		if err != nil || answer.StatusCode != http.StatusOK {
			t.Fatalf("%s was answered %d, %v", path, answer.StatusCode, err)
		}
		return string(body)
	}
	for path := range pages {
		read(path)
	}
	g.Await("the stall to be declared", func() bool { return g.Store.Healthy() != nil })
	for path, want := range pages {
		if !strings.Contains(read(path), want) {
			t.Errorf("%s does not say %q", path, want)
		}
	}
	if preview, err := g.Ops.Preview(t.Context(), discard); err != nil || preview.Selected != 1 {
		t.Errorf("the preview is %+v, %v", preview, err)
	}
}
