package monitor_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
	"holdfast/wal"
)

var check = gatewaytest.Check

// rig is a gateway with a GitHub source "src" joined to a destination "app".
type rig struct {
	*gatewaytest.Gateway
	t    *testing.T
	app  *gatewaytest.App
	seen int // alerts
}

func pipeline(app *gatewaytest.App, source, destination string) string {
	return fmt.Sprintf(`
[connections.conn]
source = "src"
destination = "app"
[sources.src]
provider = "github"
secret = "source-secret"
%s
[destinations.app]
url = "%s"
%s
`, source, app.URL, destination)
}

// start takes further settings for the source and the destination; the latter may go on to other tables.
func start(t *testing.T, source, destination string) *rig {
	app := gatewaytest.NewApp(t)
	return &rig{Gateway: gatewaytest.Start(t, pipeline(app, source, destination)), t: t, app: app}
}

func alertsTo(destination string) string {
	return fmt.Sprintf("\n[connections.alerts-%s]\nsource = 'holdfast'\ndestination = '%[1]s'\n", destination)
}

// after lets time pass, and has the monitor look.
func (r *rig) after(d time.Duration) {
	r.AwaitCommits()
	r.Clock.Advance(d)
	r.AwaitCommits()
	r.Monitor.Look(r.t.Context())
}

// alerts returns the type and subject of every alert stored since the last call.
func (r *rig) alerts() (alerts []string) {
	r.t.Helper()
	for request, err := range r.Store.Requests(wal.Span{}) {
		check(r.t, err)
		if request.Source != config.AlertSource {
			continue
		}
		whole, err := r.Store.Load(request.ID, nil)
		check(r.t, err)
		var a wire.Alert
		check(r.t, json.Unmarshal(whole.Body, &a))
		if a.Type != request.EventType || a.Text == "" {
			r.t.Errorf("the event type is %s, and the whole.Body %s", request.EventType, whole.Body)
		}
		alerts = append(alerts, a.Type+" "+a.Subject)
	}
	alerts, r.seen = alerts[r.seen:], len(alerts)
	return alerts
}

// expect lets time pass, and wants exactly these new alerts, in any order.
func (r *rig) expect(d time.Duration, want ...string) {
	r.t.Helper()
	r.after(d)
	if got := r.alerts(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("at %s the new alerts are %q, want %q", r.Clock.Uptime(), got, want)
	}
}

func (r *rig) status() wire.Status {
	status, err := r.Ops.Status(r.t.Context())
	check(r.t, err)
	return status
}

func (r *rig) stats(period wire.Period) wire.Stats {
	request, err := http.NewRequest("GET", r.AdminURL()+"/api/v1/stats?period="+string(period), nil)
	check(r.t, err)
	request.Header.Set("Authorization", "Bearer "+r.AdminToken())
	answer, err := http.DefaultClient.Do(request)
	check(r.t, err)
	defer answer.Body.Close()
	var stats wire.Stats
	check(r.t, json.NewDecoder(answer.Body).Decode(&stats))
	if stats.Period != period {
		r.t.Fatalf("answered %s, for the period %q", answer.Status, stats.Period)
	}
	return stats
}

// refused sends an event with its signature replaced, or without one for "", and wants a 401.
func (r *rig) refused(signature string) {
	r.t.Helper()
	request := r.Event("src", nil)
	var raw []string
	for line := range strings.SplitSeq(string(gatewaytest.Wire(request)), "\r\n") {
		if !strings.HasPrefix(line, "X-Hub-Signature") {
			raw = append(raw, line)
		}
	}
	if signature != "" {
		raw = slices.Insert(raw, 1, "X-Hub-Signature-256: "+signature)
	}
	r.answered([]byte(strings.Join(raw, "\r\n")), 401)
}

func (r *rig) answered(raw []byte, want int) {
	r.t.Helper()
	if status, _, err := gatewaytest.Exchange(r.IngestURL(), raw); status != want {
		r.t.Fatalf("answered %d, %v; want %d", status, err, want)
	}
}

var wrongSignature = "sha256=" + strings.Repeat("0", 64)

func (r *rig) submit(kind wire.Kind, id event.DeliveryID) {
	r.t.Helper()
	_, err := r.Ops.Submit(r.t.Context(), wire.Submission{Kind: kind, IDs: []string{id.String()}, Rate: new(0.0)})
	check(r.t, err)
}

func (r *rig) scrape() string {
	r.t.Helper()
	r.AwaitCommits()
	answer, err := http.Get(r.AdminURL() + "/metrics")
	check(r.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	check(r.t, err)
	return string(text)
}

// wantSeries wants these values, and zero for every other series of the same metrics.
func (r *rig) wantSeries(want map[string]float64) {
	r.t.Helper()
	metric := func(series string) string { name, _, _ := strings.Cut(series, "{"); return name }
	named, missing := map[string]bool{}, maps.Clone(want)
	for series := range want {
		named[metric(series)] = true
	}
	for line := range strings.Lines(r.scrape()) {
		series, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); named[metric(series)] && (err != nil || value != want[series]) {
			r.t.Errorf("%s is %s, want %v", series, text, want[series])
		}
		delete(missing, series)
	}
	if len(missing) > 0 {
		r.t.Errorf("missing: %v", missing)
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../" + path)
	check(t, err)
	return string(text)
}
