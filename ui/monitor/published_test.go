package monitor_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

const (
	docs      = "docs/monitoring.md"
	rules     = "packaging/monitoring/alerts.yml"
	dashboard = "packaging/monitoring/dashboard.json"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed; Debian's prometheus package has it")
	}
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func dashboardQueries(t *testing.T) (queries []string) {
	var parsed struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(read(t, dashboard)), &parsed))
	for _, panel := range parsed.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	return queries
}

func TestPromtool(t *testing.T) {
	r := start(t, "", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	promtool(t, r.scrape(), "check", "metrics")
	promtool(t, "", "check", "rules", "../../"+rules)

	asRules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		asRules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	file := filepath.Join(t.TempDir(), "dashboard.yml")
	check(t, os.WriteFile(file, []byte(asRules), 0o600))
	promtool(t, "", "check", "rules", file)
}

// The gateway has had no traffic, so this also shows that every series is there from the start.
func TestPublishedNamesAreReal(t *testing.T) {
	output := start(t, "", "").scrape()
	selector, matcher := regexp.MustCompile(`(holdfast_\w+)(\{[^}]*\})?`), regexp.MustCompile(`\w+="[^"]*"`)
	for file, text := range map[string]string{docs: read(t, docs), rules: read(t, rules), dashboard: strings.Join(dashboardQueries(t), "\n")} {
		used := selector.FindAllStringSubmatch(text, -1)
		if len(used) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, use := range used {
			name := use[1]
			if file == docs {
				name += "(_bucket)?"
			}
			series := strings.Join(regexp.MustCompile(`(?m)^`+name+`[{ ].*`).FindAllString(output, -1), "\n")
			for _, part := range append(matcher.FindAllString(use[2], -1), use[1]) {
				if !strings.Contains(series, part) {
					t.Errorf("%s has %s, and the output has no %s", file, use[0], part)
				}
			}
		}
	}
	for _, name := range regexp.MustCompile(`(?m)^# TYPE (\w+)|type="(.*)"`).FindAllStringSubmatch(output, -1) {
		if !strings.Contains(read(t, docs), "\n| `"+name[1]+name[2]+"` |") {
			t.Errorf("%s does not describe %s", docs, name[1]+name[2])
		}
	}
}

func TestSeriesLeaveWithTheirNames(t *testing.T) {
	r := start(t, "", "")
	r.AwaitState(r.Send("src", ""), event.Delivered)
	r.AwaitCommits()
	r.Reconfigure("sources.other = {provider = 'none'}")
	if output := r.scrape(); strings.Contains(output, `"src"`) || strings.Contains(output, `"app"`) || !strings.Contains(output, `"other"`) {
		t.Error(output)
	}
	r.Reconfigure(pipeline(r.app, "", ""))
	r.wantSeries(map[string]float64{`holdfast_requests_total{source="src",outcome="accepted"}`: 0})
}

func TestRecipes(t *testing.T) {
	const text = "Source src has never received an event, and was set up on 4 Jan 03:00 UTC. Check the provider's delivery log, and run `holdfast doctor`."
	type object = map[string]any
	for heading, c := range map[string]struct {
		variable, path string
		answer         int
		want           object
	}{
		"Slack": {"SLACK_WEBHOOK_URL", "/services/T/B/X", 200, object{"text": "*source.silent*: " + text}},
		"Discord": {"DISCORD_WEBHOOK_URL", "/api/webhooks/1/X", 204,
			object{"content": "**source.silent**: " + text, "allowed_mentions": object{"parse": []any{}}}},
		"ntfy": {"", "/", 200,
			object{"topic": "choose-a-long-random-name", "title": "source.silent: src", "message": text, "priority": 4.0}},
		"When the machine dies": {"HEARTBEAT_URL", "/ping/X", 200,
			object{"type": "heartbeat", "subject": "holdfast", "text": "Holdfast is taking requests.", "time": "2027-01-04T03:00:00Z", "resolved": false}},
	} {
		t.Run(heading, func(t *testing.T) {
			service := gatewaytest.NewApp(t)
			service.Answer(c.answer)
			recipe := regexp.MustCompile("(?s)### " + heading + "\n.*?```toml\n(.*?)```").FindStringSubmatch(read(t, docs))[1]
			recipe = regexp.MustCompile(`https?://[^/"]+`).ReplaceAllString(recipe, service.URL)
			if c.variable != "" {
				t.Setenv(c.variable, service.URL+c.path)
			}
			if !strings.Contains(recipe, "[alerts]") {
				recipe += "[alerts]\nheartbeat = '5m'\n"
			}
			r := &rig{t: t, Gateway: gatewaytest.Start(t, recipe+"[sources.src]\nprovider = 'none'\nexpect_every = '1m'")}
			r.expect(0, "heartbeat holdfast")
			r.expect(time.Minute, "source.silent src")
			r.Await("the delivery", func() bool { return r.Count(event.Delivered) == 1 && r.Count(event.Filtered) == 1 })

			got, body := service.Received()[0], object{}
			check(t, json.Unmarshal(got.Body, &body))
			if got.Method != "POST" || got.Target != c.path || got.Header.Get("Content-Type") != "application/json" || !reflect.DeepEqual(body, c.want) {
				t.Errorf("the service got %s %s %v %s", got.Method, got.Target, got.Header, got.Body)
			}
		})
	}
}
