package ops

import (
	"os"
	"regexp"
	"testing"
)

func TestEveryFailureIsAStatus(t *testing.T) {
	source, err := os.ReadFile("../../scheduler/transport/transport.go")
	declared := regexp.MustCompile(`Failure = "(.+?)"`).FindAllSubmatch(source, -1)
	if len(declared) == 0 {
		t.Fatalf("found no failures: %v", err)
	}
	for _, failure := range declared {
		if err := checkFailure(string(failure[1])); err != nil {
			t.Error(err)
		}
	}
}
