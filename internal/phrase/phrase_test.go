package phrase

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAmounts(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0, "request"), "0 requests"},
		{Count(1, "dead delivery"), "1 dead delivery"},
		{Count(50000, "dead delivery"), "50,000 dead deliveries"},
		{Count(2, "delivery is", "deliveries are"), "2 deliveries are"},
		{Size(1536), "1.5 KiB"},
		{Size(-1), "0 B"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestShellReadsTheSameWords(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", `back\slash\`, "$HOME `pwd` *", "new\nline"}
	got, err := exec.Command("sh", "-c", "printf '%s|' "+ShellLine(words)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("the shell read %q, %v; want %q", got, err, want)
	}
}
