package main

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// These tests are in the package that imports all the others, so that a change to any of them voids a cached pass.

// layers is the layout, from the top. A package imports only its own layer and those below it.
var layers = []string{
	"holdfast/internal/testkit",
	"holdfast/internal/gateway",
	"holdfast/ui",
	"holdfast/replay",
	"holdfast/ingest",
	"holdfast/scheduler",
	"holdfast/wal",
	"holdfast/internal",
	"holdfast/packaging",
}

// layerOf gives -1 for main, and for other modules.
func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return under(path, layer) })
}

// under reports whether a package is one of the trees, or inside one.
func under(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

// goList gives go list's output, as words by line.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list %s listed nothing: %v", args, err)
	}
	for line := range strings.Lines(string(output)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func TestImportsRunDown(t *testing.T) {
	const engine, transport = "holdfast/wal/internal/engine", "holdfast/scheduler/transport"
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		from := line[0]
		if from != "holdfast" && layerOf(from) < 0 {
			t.Errorf("%s has no place in the layout", from)
		}
		for _, to := range line[1:] {
			why := ""
			switch {
			case under(from, "holdfast/internal/testkit"):
			case under(to, "holdfast") && layerOf(to) < layerOf(from):
				why = "which is above it"
			case under(to, "github.com/cockroachdb/pebble") && !under(from, engine):
				why = "which only the engine may"
			case under(from, engine) && (to == "holdfast/internal/event" || to == "holdfast/wal"):
				why = "but must know nothing of deliveries"
			case under(from, transport) && (under(to, "holdfast/wal") || to == "holdfast/scheduler"):
				why = "but only reports what happened"
			}
			if why != "" {
				t.Errorf("%s imports %s, %s", from, to, why)
			}
		}
	}
}

func TestOnlyTheDomainChangesAState(t *testing.T) {
	const domain = "holdfast/internal/event"
	compiled := map[string]string{}
	for _, line := range goList(t, "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}", ".") {
		compiled[line[0]] = line[len(line)-1]
	}
	positions := token.NewFileSet()
	checker := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})}
	event, err := checker.Importer.Import(domain)
	if err != nil {
		t.Fatal(err)
	}
	field := func(record, name string) types.Object {
		found, _, _ := types.LookupFieldOrMethod(event.Scope().Lookup(record).Type(), false, event, name)
		if found == nil {
			t.Fatalf("%s has no %s", record, name)
		}
		return found
	}
	states := []types.Object{field("Request", "State"), field("Delivery", "State"), field("Delivery", "Stage")}

	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .GoFiles " "}}`, "./...") {
		path := line[0]
		if compiled[path] == "" || path == domain {
			continue
		}
		var files []*ast.File
		for _, name := range line[1:] {
			file, err := parser.ParseFile(positions, "."+strings.TrimPrefix(path, "holdfast")+"/"+name, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
		info := types.Info{Uses: map[*ast.Ident]types.Object{}}
		if _, err := checker.Check(path, positions, files, &info); err != nil {
			t.Fatal(err)
		}
		for _, name := range assignedFields(files) {
			if slices.Contains(states, info.Uses[name]) {
				t.Errorf("%s sets a %s; add a function to internal/event", positions.Position(name.Pos()), name)
			}
		}
	}
}

func assignedFields(files []*ast.File) (names []*ast.Ident) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if assignment, ok := node.(*ast.AssignStmt); ok {
				for _, left := range assignment.Lhs {
					if field, ok := left.(*ast.SelectorExpr); ok {
						names = append(names, field.Sel)
					}
				}
			}
		}
	}
	return names
}

func TestBinaryHoldsNothingMeantForTests(t *testing.T) {
	for _, line := range goList(t, "-deps", ".") {
		if under(line[0],
			"holdfast/internal/testkit", "testing", "net/http/httptest", "go.uber.org/goleak",
			"github.com/stripe", "github.com/standard-webhooks", "github.com/chromedp", "github.com/letsencrypt",
			"github.com/miekg", "github.com/nats-io/nats-server", "github.com/twmb/franz-go/pkg/kfake",
			"github.com/rogpeppe/go-internal/testscript") {
			t.Errorf("the binary holds %s", line[0])
		}
	}
}
