package wal

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
)

func openFixture(t testing.TB) *rig {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixtureDir)); err != nil {
		t.Fatal(err)
	}
	return newRig(t, Options{Dir: dir})
}

// describe lists a record's fields that are not zero, so that a new field changes nothing.
func describe(record any) string {
	raw, _ := json.Marshal(record)
	var tree any
	_ = json.Unmarshal(raw, &tree)
	var fields []string
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for name, child := range node {
				walk(path+"."+name, child)
			}
		case []any:
			for i, child := range node {
				walk(fmt.Sprint(path, ".", i), child)
			}
		default:
			text := fmt.Sprint(node)
			if at, err := time.Parse(time.RFC3339, text); err == nil {
				text = at.UTC().Format(time.RFC3339Nano)
			}
			if !slices.Contains([]string{"", "0", "false", "<nil>", "0001-01-01T00:00:00Z", event.ID{}.String(), event.DeliveryID{}.String()}, text) {
				fields = append(fields, path[1:]+"="+text)
			}
		}
	}
	walk("", tree)
	slices.Sort(fields)
	return strings.Join(fields, " ")
}

// dump reads everything in the store through its public methods.
func (g *rig) dump() (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for r, err := range g.Requests(Span{}) {
		g.ok(err)
		shown := *r
		shown.BodyKey, shown.Size = event.ID{}, 0 // the store's own, checked through the body and the backlogs
		say("request %s", describe(shown))
		loaded, err := g.Load(r.ID, nil)
		g.ok(err)
		linked, err := g.Linked(r.ID, event.ID{}, 10)
		g.ok(err)
		claims, err := g.ByEventID(r.EventID)
		g.ok(err)
		say("  body %.20q %.4x, linked %v, event ID finds %v", loaded.Body, sha256.Sum256(loaded.Body), linked, claims)
		deliveries, err := g.Deliveries(r)
		g.ok(err)
		for _, d := range deliveries {
			attempts, err := g.Attempts(&d, 1, 10)
			g.ok(err)
			d.Last, d.Size = event.Attempt{}, 0
			say("  delivery %s", describe(d))
			for _, a := range attempts {
				say("    attempt %s", describe(a))
			}
			if d.Transformed {
				contentType, body, err := g.Output(d.ID)
				g.ok(err)
				say("    output %s %s", contentType, body)
			}
		}
	}
	from := len(lines)
	for b, n := range g.counts() {
		if b.Class == unfinishedBytes { // counted as it was opened; see TestFixtureGetsItsBacklogs
			continue
		}
		members, err := g.listMembers([]bucket{b}, Span{}, 10)
		g.ok(err)
		say("bucket %c %s %q: %d %v", b.Class, b.Name, b.Cause, n, members)
	}
	slices.Sort(lines[from:])
	for note, err := range g.Notes("space", "", "", false) {
		g.ok(err)
		say("note %s=%s", note.Name, note.Value)
	}
	return lines
}

func TestFixtureGetsItsBacklogs(t *testing.T) {
	g := openFixture(t)
	agree := func() {
		t.Helper()
		counted, scanned := g.counts(), g.scanCounts()
		for _, counts := range []map[bucket]int64{counted, scanned} {
			maps.DeleteFunc(counts, func(b bucket, _ int64) bool { return b.Class != unfinishedBytes })
		}
		if len(scanned) == 0 || !maps.Equal(counted, scanned) {
			t.Fatalf("counted %v, scanned %v", counted, scanned)
		}
	}
	agree()
	first, err := g.ByEventID("first") // its record has no size
	g.ok(err)
	g.end(&event.Request{ID: first[0]}, event.Delivered)
	agree()
	g.end(&event.Request{ID: first[0]}, event.Dead)
	agree()
}

func TestFixtureOpensWhole(t *testing.T) {
	g := openFixture(t)
	expected, err := os.ReadFile(fixtureDir + ".txt")
	g.ok(err)
	got, want := g.dump(), strings.Split(strings.TrimSpace(string(expected)), "\n")
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("line %d differs; the store holds:\n%s", i+1, strings.Join(got, "\n"))
		}
	}
	if spaces := g.spaces(); spaces != "abdehklmnorstx" || len(g.HashKey()) != 32 {
		t.Errorf("the key spaces are %q, and the hash key has %d bytes", spaces, len(g.HashKey()))
	}

	// The indexes that no reader shows still do their work.
	if r := g.add("logged", nil); r.State != event.Duplicate || r.ID.Compare(r.Original) <= 0 {
		t.Errorf("a repeat is %s, as %s of %s", r.State, r.ID, r.Original)
	}
	first, err := g.ByEventID("first")
	g.ok(err)
	g.end(&event.Request{ID: first[0]}, event.Delivered)
	var due []string
	g.ok(g.apply(func(tx *txn) error {
		entries, err := tx.scanDue("app", Scan{Limit: 10})
		for _, entry := range entries {
			r, _ := tx.Request(entry.ID.Request)
			due = append(due, r.EventID)
		}
		return err
	}))
	if fmt.Sprint(due) != "[replaced blocked]" {
		t.Errorf("due are %v", due)
	}
}
