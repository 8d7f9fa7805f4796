package cli

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const hostile = "a\x1b[2J\r\u009b\u202e\u2066\x7fé\nb"

func TestHostileTextIsSpelledOut(t *testing.T) {
	var out strings.Builder
	s := session{out: &printer{w: &out, columns: 80}}
	s.out.linef("%s", hostile+"\x9b")
	_ = s.printBody(func(w io.Writer) error { _, err := io.WriteString(w, hostile); return err })
	const spelled = `a\x1b[2J\r\u009b\u202e\u2066\x7fé`
	if want := spelled + `\nb\x9b` + "\n" + spelled + "\nb\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONIsSafeAndKeepsItsValues(t *testing.T) {
	var out strings.Builder
	newPrinter(&out).json(hostile)
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != hostile ||
		strings.ContainsFunc(strings.TrimSpace(out.String()), harmful) {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestTablesFitAndKeepIDsWhole(t *testing.T) {
	id := strings.Repeat("7", 30)
	for columns := 30; columns < 130; columns++ {
		var out strings.Builder
		table := (&printer{w: &out, columns: columns}).table(1, "ID", "EVENT", "CAUSE")
		table.print([][]string{{id, "push", strings.Repeat("世界", 20)}})
		table.print([][]string{{id, strings.Repeat(hostile, 20), ""}})
		for line := range strings.Lines(out.String()) {
			if line = strings.TrimSuffix(line, "\n"); cells(line) > columns ||
				!strings.HasPrefix(line, id) && !strings.HasPrefix(line, "ID") {
				t.Fatalf("in %d columns: %q", columns, line)
			}
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand(nil))
}
