package event

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	earlier = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	present = earlier.Add(time.Hour)
	later   = present.Add(time.Hour)
)

// A delivery in each place where one can stand, in the order of the table's columns.
var standing = []Delivery{
	{State: Pending, Stage: Queued},
	{State: Pending, Stage: Scheduled, Due: later},
	{State: Pending, Stage: Blocked, Due: earlier},
	{State: Pending, Stage: Held},
	{State: Pending, Stage: Held, Due: later},
	{State: Delivered},
	{State: Dead},
	{State: Filtered},
	{State: Discarded},
}

func placeOf(d Delivery) string {
	if d.State == Pending {
		return d.Stage.String()
	}
	return d.State.String()
}

type change = func(Delivery) (Delivery, bool)

func concluding(decision DeliveryState) change {
	return func(d Delivery) (Delivery, bool) {
		return Conclude(d, Outcome{Attempt: Attempt{Decision: decision}, Due: later})
	}
}

// Each row says where the deliveries of standing end up. A dash is a change that does not apply.
var transitions = []struct {
	name   string
	leads  string
	change change
}{
	{"Decide", "scheduled scheduled scheduled scheduled scheduled - - - -",
		func(d Delivery) (Delivery, bool) { return Decide(d, "key", true, present) }},
	{"Deliver", strings.Repeat("delivered ", 9), Deliver},
	{"Postpone", "scheduled scheduled scheduled scheduled scheduled - - - -",
		func(d Delivery) (Delivery, bool) { return Postpone(d, Failure{"status 500", ""}, later) }},
	{"Fail", "dead dead dead dead dead - - - -",
		func(d Delivery) (Delivery, bool) { return Fail(d, Failure{"status 400", ""}) }},
	{"Conclude", strings.Repeat("delivered ", 9), concluding(Delivered)},
	{"Conclude", "scheduled scheduled scheduled scheduled scheduled delivered dead filtered discarded",
		concluding(Pending)},
	{"Conclude", "dead dead dead dead dead delivered dead filtered discarded", concluding(Dead)},
	{"Hasten", "- scheduled - - - - - - -", func(d Delivery) (Delivery, bool) { return Hasten(d, present) }},
	{"Filter", "filtered filtered filtered filtered filtered - - - -",
		func(d Delivery) (Delivery, bool) { return Filter(d, CauseEventType) }},
	{"Discard", "discarded discarded discarded discarded discarded - discarded - -",
		func(d Delivery) (Delivery, bool) { return Discard(d, "job") }},
	{"Replace", "discarded discarded discarded discarded discarded - discarded - -",
		func(d Delivery) (Delivery, bool) { return Replace(d, DeliveryID{N: 1}) }},
	{"Retry", strings.Repeat("scheduled ", 9), func(d Delivery) (Delivery, bool) { return Retry(d, "job", present) }},
	{"Revive", "- - - - - - scheduled - -", func(d Delivery) (Delivery, bool) { return Revive(d, present) }},
	{"Hold", "held held held held held - - - -", Hold},
	{"Unhold", "- - - queued scheduled - - - -", Unhold},
	{"Block", "- blocked - - - - - - -", Block},
	{"Unblock", "- - scheduled - - - - - -", func(d Delivery) (Delivery, bool) { return Unblock(d, present) }},

	{"Doubt", "queued scheduled blocked held held delivered dead filtered discarded", Doubt},
	{"RestoreDead", strings.Repeat("dead ", 9),
		func(d Delivery) (Delivery, bool) { return RestoreDead(d, CauseRecordLost) }},
	{"RestoreFinished", strings.Repeat("discarded ", 9), RestoreFinished},
	{"RestorePending", strings.Repeat("blocked ", 9),
		func(d Delivery) (Delivery, bool) { return RestorePending(d, Blocked, present) }},
}

// Each row says what becomes of a request that is new, accepted, duplicate, handshake, rejected and conflicting.
var requestTransitions = []struct {
	name   string
	leads  string
	change func(Request) (Request, bool)
}{
	{"Accept", "accepted - - - - -", func(r Request) (Request, bool) { return Accept(r, nil, true) }},
	{"AcceptHandshake", "handshake - - - - -", AcceptHandshake},
	{"Reject", "rejected - - - - -", func(r Request) (Request, bool) { return Reject(r, "why", true) }},
	{"MarkDuplicate", "- duplicate - - - -", func(r Request) (Request, bool) { return MarkDuplicate(r, ID{Seq: 1}) }},
	{"MarkConflicting", "- conflicting - - - -",
		func(r Request) (Request, bool) { return MarkConflicting(r, ID{Seq: 1}, nil) }},
	{"ResolveConflict", "- - - - - accepted", func(r Request) (Request, bool) { return ResolveConflict(r, true) }},
	{"ResolveConflict", "- - - - - duplicate", func(r Request) (Request, bool) { return ResolveConflict(r, false) }},
}

func TestTransitions(t *testing.T) {
	for _, row := range transitions {
		for i, before := range standing {
			after, applies := row.change(before)
			check(t, row.name, placeOf(before), placeOf(after), strings.Fields(row.leads)[i], applies)
			switch {
			case !applies && !reflect.DeepEqual(before, after):
				t.Errorf("%s does not apply to a %s delivery, yet makes it %+v", row.name, placeOf(before), after)
			case (after.State == Pending) != (after.Stage != 0), after.State != Pending && !after.Due.IsZero():
				t.Errorf("%s leaves a %s delivery in stage %q, due %v", row.name, after.State, after.Stage, after.Due)
			case after.Stage == Scheduled && after.Due.Before(present):
				t.Errorf("%s makes a %s delivery due at %v", row.name, placeOf(before), after.Due)
			}
		}
	}
	for _, row := range requestTransitions {
		for state := range Conflicting + 1 {
			before := Request{State: state}
			after, applies := row.change(before)
			check(t, row.name, state.String(), after.State.String(), strings.Fields(row.leads)[state], applies)
			if !applies && !reflect.DeepEqual(before, after) {
				t.Errorf("%s does not apply to a %s request, yet makes it %+v", row.name, state, after)
			}
		}
	}
}

func check(t *testing.T, name, from, got, want string, applies bool) {
	t.Helper()
	if !applies {
		got = "-"
	}
	if got != want {
		t.Errorf("%s leads from %q to %q, want %q", name, from, got, want)
	}
}

func TestEveryTransitionIsInTheTable(t *testing.T) {
	tested := map[string]bool{}
	for _, row := range transitions {
		tested[row.name] = true
	}
	for _, row := range requestTransitions {
		tested[row.name] = true
	}
	paths, _ := filepath.Glob("*transition.go")
	var declared []string
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Name.IsExported() {
				declared = append(declared, f.Name.Name)
			}
		}
	}
	slices.Sort(declared)
	if want := slices.Sorted(maps.Keys(tested)); !slices.Equal(declared, want) {
		t.Errorf("the package has %v, and the tables %v", declared, want)
	}
}

func TestTheDiagramIsTrue(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	drawn := map[string]bool{}
	for _, arrow := range regexp.MustCompile(`(?m)^ *(\w+) --> (\w+): (.+)$`).FindAllStringSubmatch(string(page), -1) {
		from, to := arrow[1], arrow[2]
		for name := range strings.SplitSeq(arrow[3], ", ") {
			if drawn[name] = true; !leads(name, from, to) {
				t.Errorf("the diagram says that %s leads from %s to %s", name, from, to)
			}
		}
	}
	for _, row := range transitions {
		if !drawn[row.name] && !strings.Contains(string(page), "`"+row.name+"`") {
			t.Errorf("%s is neither in the diagram nor beside it", row.name)
		}
	}
}

// leads reports whether a transition can take a delivery from one place to another.
// From "pending", it must do so in every stage.
func leads(name, from, to string) bool {
	whole := from == Pending.String()
	for _, row := range transitions {
		var ends []string
		for i, d := range standing {
			if row.name == name && (placeOf(d) == from || d.State.String() == from) {
				ends = append(ends, strings.Fields(row.leads)[i])
			}
		}
		if slices.Contains(ends, to) && (!whole || len(slices.Compact(ends)) == 1) {
			return true
		}
	}
	return false
}
