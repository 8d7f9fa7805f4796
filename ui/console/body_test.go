package console

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"holdfast/internal/wire"
)

func (b bodyText) String() (text string) {
	for _, p := range b.Pieces {
		text += p.Text
	}
	return text
}

func FuzzPrettyJSONChangesOnlyWhiteSpace(f *testing.F) {
	for _, seed := range []string{`{"a":12345678901234567890,"a":1.10e+2,"b":[ ],"c":{"\"\\":"x, y: {}"}}`,
		` [null,-0.0,[[]]] `, `"open\`, `]]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		pretty := prettyJSON(body, bodySize)
		var want, got bytes.Buffer
		if json.Compact(&want, body) != nil || pretty.Cut || !utf8.Valid(body) {
			return
		}
		if err := json.Compact(&got, []byte(pretty.String())); err != nil || got.String() != want.String() {
			t.Errorf("%s became %s: %v", body, pretty, err)
		}
	})
}

func TestCurlCommandSendsTheSameAndRunsNothing(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	const hostile = `'; touch ran; \'; touch ran; $(touch ran) "!!" ` + "`touch ran`"
	type received struct{ query, note, leak, body string }
	arrived := make(chan received, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrived <- received{r.URL.RawQuery, r.Header.Get("X-Note"), r.Header.Get("X-Leak"), string(body)}
	}))
	defer server.Close()
	for body, needsFile := range map[string]bool{hostile + "\nline\n": false,
		"@headers": false, "\x1b[201~\r\n": true, "\xff\x00": true} {
		r := &wire.RequestDetail{
			Request: wire.Request{ID: "req_1", Method: "POST", BodySize: len(body)}, Query: "a=[1-2]&b='$(id)'",
			Body: []byte(body),
			Headers: []wire.Header{
				{Name: "X-Note", Value: hostile}, {Name: "@headers", Value: "x"}, {Name: "Content-Length", Value: "1"},
			},
		}
		dir, command := t.TempDir(), curl(r, server.URL+"/")
		for name, content := range map[string]string{bodyFile(r.ID): body, "headers: x": "X-Leak: yes\n"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		shell := exec.Command("sh", "-c", command.Text)
		shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
		if output, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command.Text, err, output)
		}
		if got, want := <-arrived,
			(received{r.Query, hostile, "", body}); got != want || command.NeedsFile != needsFile {
			t.Errorf("%s sent %q, want %q", command.Text, got, want)
		}
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
			t.Errorf("%s ran a command", command.Text)
		}
	}
}
