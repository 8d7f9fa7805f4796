package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// These tests are in the package that imports all the others, so that a change to any of them voids a cached pass.

// goList gives go list's output for the module's packages, as words by line.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Dir, command.Stderr = "../..", t.Output()
	output, err := command.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list %s listed nothing: %v", args, err)
	}
	for line := range strings.Lines(string(output)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// under reports whether a package is one of the trees, or inside one.
func under(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

func TestImportsFollowTheDesign(t *testing.T) {
	const (
		wal    = "holdfast/wal"
		pebble = "github.com/cockroachdb/pebble"
	)
	parts := []string{"holdfast/ingest", "holdfast/scheduler", "holdfast/replay", "holdfast/ui"}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		from := line[0]
		for _, to := range line[1:] {
			if under(to, pebble) && !under(from, wal, "holdfast/internal/testkit") {
				t.Errorf("%s imports %s; only wal may", from, to)
			}
		}
	}
	// Indirect imports count here. The relay alone shares something: an envelope is made from a transport's message.
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`,
		"./wal/...", "./ingest/...", "./scheduler/...", "./replay/...") {
		from := line[0]
		for _, to := range line[1:] {
			crosses := slices.ContainsFunc(parts, func(part string) bool {
				return under(to, part) && !under(from, part)
			})
			if crosses && (from != "holdfast/ingest/relay" || !under(to, "holdfast/scheduler/transport")) {
				t.Errorf("%s depends on %s; only internal/gateway and ui join the parts", from, to)
			}
		}
	}
}

func TestBinaryHoldsNothingMeantForTests(t *testing.T) {
	for _, line := range goList(t, "-deps", ".") {
		if path := line[0]; under(path, "holdfast") && strings.HasSuffix(path, "test") || under(path,
			"testing", "net/http/httptest", "holdfast/internal/testkit/bench", "github.com/stripe",
			"github.com/standard-webhooks", "github.com/chromedp",
			"github.com/letsencrypt", "github.com/miekg", "github.com/nats-io/nats-server",
			"github.com/twmb/franz-go/pkg/kfake",
			"github.com/rogpeppe/go-internal/testscript") {
			t.Errorf("the binary holds %s", path)
		}
	}
}
