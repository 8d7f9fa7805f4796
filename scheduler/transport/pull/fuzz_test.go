package pull

import (
	"strings"
	"testing"
	"unicode"

	"github.com/valyala/fasthttp"

	"holdfast/scheduler/transport"
)

func FuzzPoll(f *testing.F) {
	f.Add("max=5&wait=0.5&max_body=9",
		`{"ack":["a"],"decline":[{"lease":"b","delay":1.5,"reason":"x\n"}],"refuse":[{"lease":"c"}]}`)
	f.Fuzz(func(t *testing.T, query, body string) {
		var args fasthttp.Args
		args.Parse(query)
		if a, err := parseAsk(&args); err == nil &&
			(a.max < 1 || a.max > maxBatch || a.wait < minWait || a.wait > maxWait || a.maxBody < 1) {
			t.Errorf("asks %+v", a)
		}
		if a, err := parseAnswers([]byte(body)); err == nil {
			a.results(func(_ string, r transport.Result) {
				if r.RetryAfter < 0 || r.RetryAfter > maxDelay || strings.ContainsFunc(r.Detail, unicode.IsControl) {
					t.Errorf("answers %+v", r)
				}
			})
		}
	})
}
