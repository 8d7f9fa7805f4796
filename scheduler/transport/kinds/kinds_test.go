package kinds_test

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/finding"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/kinds"
	"holdfast/ui/doctor"
)

// folderKind writes each delivery to a file. Nothing outside this file knows of it.
var folderKind = config.Kind{Name: `folder = "PATH"`, ChosenBy: "folder", Keys: folderKeys{}, Concurrency: 1}

func TestMain(m *testing.M) {
	kinds.All = append(kinds.All, folderKind)
	leaktest.Main(m)
}

type folderKeys struct {
	Folder config.Setting[string] `toml:"folder"`
	Suffix config.Setting[string] `toml:"suffix"`
	Token  config.Setting[string] `toml:"token"` // which pull has too
}

// folder is the kind's settings and, since it has no state, its transport too.
type folder struct{ path, suffix, token string }

func (k folderKeys) Read(t *config.Table) config.Settings {
	f := folder{k.Folder.Or(""), t.OneOf(k.Suffix, "json", "txt"), t.Token(k.Token)}
	if !strings.HasPrefix(f.path, "/") {
		t.Fail(k.Folder, "must be an absolute path")
	}
	t.Destination.URL = config.Endpoint{URL: &url.URL{Scheme: "file", Path: f.path}, Display: "file://" + f.path}
	return f
}

func (f folder) Secrets() []string                                         { return []string{f.token} }
func (f folder) Open(*config.Destination, clock.Clock) transport.Transport { return f }
func (f folder) Close()                                                    {}

func (f folder) Send(_ context.Context, m *transport.Message) transport.Result {
	if os.WriteFile(f.path+"/"+m.DeliveryID+"."+f.suffix, m.Body, 0o600) != nil {
		return transport.Result{Failure: transport.Refused, Detail: "no folder for " + f.token}
	}
	return transport.Result{}
}

func (f folder) Check(context.Context, *config.Destination) []finding.Finding {
	if _, err := os.Stat(f.path); err != nil {
		return []finding.Finding{finding.Fail.Saying("the folder is missing").Advise("Make it.")}
	}
	return []finding.Finding{finding.OK.Saying("the folder is there")}
}

func TestANewKindsMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		"folder = 'here'":                 "2: destinations.d.folder: must be an absolute path",
		"folder = '/a'\nsufix = 'txt'":    `3: destinations.d.sufix: unknown key; did you mean "suffix"?`,
		"folder = '/a'\nsuffix = 'jsn'":   `3: destinations.d.suffix: "jsn" is not known; did you mean "json"?`,
		"folder = '/a'\nsuffix = 7":       "3: destinations.d.suffix: is text, so its value needs quotes around it",
		"folder = '/a'\nurl = 'http://a'": `3: destinations.d.url: has no effect with folder = "PATH"`,
		"folder = '/a'\nsasl = 'plain'": "3: destinations.d.sasl: " +
			"is only for a kafka:// URL with a user and password",
		"url = 'http://a'\nsuffix = 'txt'":  `3: destinations.d.suffix: is only for folder = "PATH"`,
		"folder = '/a'\ntoken = 'env:NO_X'": "3: destinations.d.token: the environment variable NO_X is not set",
		"rate = 1": `1: destinations.d.url: ` +
			`is required, unless pull = true or folder = "PATH"`,
		"pull = true\ntoken = 't'\nfolder = '/a'": "4: destinations.d.folder: " +
			"has no effect with pull = true, since consumers come to Holdfast",
	} {
		_, err := config.Parse([]byte("[destinations.d]\n"+keys), "f", kinds.All)
		if err == nil || err.Error() != "f:"+want {
			t.Errorf("%s\ngave %v\nwant f:%s", keys, err, want)
		}
	}
}

func TestANewKindWorksInAGateway(t *testing.T) {
	dir := t.TempDir()
	pipeline := func(path, more string) string {
		return `sources.in.provider = "none"
connections.c = { source = "in", destination = "files" }
destinations.files = { folder = '` + path + `', token = "canary-token"` + more + ` }`
	}
	g := gatewaytest.Start(t, pipeline(dir, ""))
	delivers := func(body, suffix string) {
		t.Helper()
		id := g.AwaitState(g.Send("in", body), event.Delivered).ID
		if got, err := os.ReadFile(dir + "/" + id.String() + suffix); string(got) != body {
			t.Errorf("the file holds %q, %v", got, err)
		}
	}
	finds := func(want finding.Finding) {
		t.Helper()
		partial, err := config.LoadPartial(g.File, kinds.All)
		gatewaytest.Check(t, err)
		report := doctor.Run(t.Context(), doctor.Options{Config: partial, IngestURL: g.IngestURL(), Limit: time.Hour})
		if !slices.Contains(report.Findings, want.Under("destination").About("files")) {
			t.Errorf("doctor lacks %+v: %+v", want, report.Findings)
		}
	}

	delivers("first", ".json")
	status, err := g.Ops.Status(t.Context())
	gatewaytest.Check(t, err)
	if d := status.Destinations[0]; d.URL != "file://"+dir || d.Deliveries["delivered"] != 1 {
		t.Errorf("the status is %+v", d)
	}
	if d := g.Config().Destinations["files"]; d.Concurrency != 1 || d.Timeout != 30*time.Second {
		t.Errorf("the defaults are %+v", d)
	}
	finds(finding.OK.Saying("the folder is there"))

	g.Reconfigure(pipeline(dir, `, suffix = "txt"`))
	delivers("second", ".txt")

	g.Reconfigure(pipeline(dir+"/missing", ""))
	finds(finding.Fail.Saying("the folder is missing").Advise("Make it."))
	if dead := g.AwaitState(g.Send("in", "third"), event.Dead); dead.Detail != "no folder for [masked]" {
		t.Errorf("the store says %q", dead.Detail)
	}
}
