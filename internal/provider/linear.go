package provider

import (
	"time"

	"github.com/tidwall/gjson"

	"holdfast/internal/webhook"
)

const (
	linearTimestampHeader = "Linear-Timestamp"
	// linearRetries covers Linear's retries, which come 1 minute, 1 hour and 6 hours apart.
	linearRetries = 8 * time.Hour
	// linearFresh is the age up to which a body goes as it came. It leaves most of
	// the SDK's 60 seconds for the attempt and for the destination's clock.
	linearFresh = 15 * time.Second
)

// restamp gives out a body that differs only in the digits of its timestamp, unless that is fresh or absent.
// Linear's SDK reads the time from the body, and some versions from a header.
func (s *scheme) restamp(out *webhook.Request, now time.Time) {
	old := jsonValue(out.Body, s.bodyTimestamp[0].path)
	if old.Type != gjson.Number {
		return
	}
	stamp := old.Raw
	if at, ok := s.timeFormat.parse(stamp); !ok || now.Sub(at).Abs() > linearFresh {
		stamp = s.timeFormat.format(now)
		replaceBody(out, setJSON(asString(out.Body), stamp, s.bodyTimestamp[0].keys...))
	}
	if _, present := out.Headers.Lookup(linearTimestampHeader); present {
		out.Headers.Set(linearTimestampHeader, stamp)
	}
}
