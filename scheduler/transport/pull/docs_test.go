package pull

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	bt "holdfast/internal/testkit/brokertest"
	"holdfast/scheduler/transport"
)

func TestDocumentedConsumers(t *testing.T) {
	page, err := os.ReadFile("../../../docs/pull.md")
	if err != nil {
		t.Fatal(err)
	}
	for language, programs := range map[string][]string{"bash": {"bash", "curl", "jq"}, "python": {"python3"}} {
		t.Run(language, func(t *testing.T) {
			for _, program := range programs {
				if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
					t.Fatal(err)
				} else if err != nil {
					t.Skip(err)
				}
			}
			_, script, _ := strings.Cut(string(page), "```"+language+"\n")
			script, _, _ = strings.Cut(script, "```")
			e := newEdge(t)
			consumer := exec.Command(programs[0], "-c", script)
			consumer.Dir = t.TempDir()
			consumer.Env = append(os.Environ(), "URL="+e.url(), "TOKEN="+bt.Password, "no_proxy=127.0.0.1")
			exited := later(func() []byte {
				output, _ := consumer.CombinedOutput() // it ends with the 503 that follows Drain
				return output
			})
			messages := []*transport.Message{bt.Awkward(), bt.Message(1, 0), bt.Message(2, 200<<10)}
			var results []<-chan transport.Result
			for _, m := range messages {
				results = append(results, e.offer(m))
			}
			for i, m := range messages {
				select {
				case result := <-results[i]:
					bt.Expect(t, result, "", false)
				case output := <-exited:
					t.Fatalf("the consumer ended early: %s", output)
				}
				if saved, err := os.ReadFile(filepath.Join(consumer.Dir, m.DeliveryID+".body")); err != nil ||
					!bytes.Equal(saved, m.Body) {
					t.Errorf("%s was saved as %.50q: %v", m.DeliveryID, saved, err)
				}
			}
			e.Drain()
			<-exited
		})
	}
}
