package envelope_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"holdfast/internal/testkit/brokertest"
	"holdfast/scheduler/transport/envelope"
)

// FuzzReaders checks that whatever an upstream sends is either refused or can be passed on.
func FuzzReaders(f *testing.F) {
	_, text := viaJSON(f, brokertest.Awkward())
	var lines string
	for _, h := range envelope.ToHeaders(brokertest.Awkward(), func(string) bool { return false }) {
		lines += h.Name + ":" + h.Value + "\n"
	}
	f.Add(text, lines)
	f.Fuzz(func(t *testing.T, text, lines string) {
		if d := envelope.ReadJSON(gjson.Parse(text)); d.Unreadable == nil {
			headerMap(t, &d.Envelope)
		}
		headers := map[string][]string{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ":")
			headers[name] = append(headers[name], value)
		}
		if e, err := envelope.FromHeaders(headers, nil); err == nil {
			viaJSON(t, &e)
		}
	})
}
