package wire_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"holdfast/internal/wire"
)

func TestReadingsArePinnedAndReadBack(t *testing.T) {
	for _, c := range []struct{ zone, typed, since, until string }{
		{"Europe/Berlin", "2027-01-04 14:00", "2027-01-04T14:00:00+01:00", "2027-01-04T14:00:00+01:00"},
		{"Europe/Berlin", "9:30", "2027-01-04T09:30:00+01:00", "2027-01-04T09:30:00+01:00"},
		{"Europe/Berlin", "23:00 utc", "2027-01-03T23:00:00Z", "2027-01-03T23:00:00Z"},
		{"Europe/Berlin", "2027-07-01", "2027-07-01T00:00:00+02:00", "2027-07-01T00:00:00+02:00"},
		{"Europe/Berlin", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00"},
		{"Europe/Berlin", "2026-10-25T02:30+01:00", "2026-10-25T02:30:00+01:00", "2026-10-25T02:30:00+01:00"},
		{"Europe/Berlin", "2027-03-28 02:30", "2027-03-28T03:00:00+02:00", "2027-03-28T03:00:00+02:00"},
		{"America/New_York", "2027-03-14 02:30", "2027-03-14T03:00:00-04:00", "2027-03-14T03:00:00-04:00"},
		{"America/Havana", "2026-11-01", "2026-11-01T00:00:00-04:00", "2026-11-01T00:00:00-04:00"},
		{"Asia/Kathmandu", "2027-01-02T03:04:05.678Z", "2027-01-02T03:04:05.678Z", "2027-01-02T03:04:05.678Z"},
		{"Europe/Berlin", "2h", "2h", "2h"},
		{"Europe/Berlin", "14:00 PST", "14:00 PST", "14:00 PST"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		now := time.Date(2027, 1, 3, 23, 30, 0, 0, time.UTC).In(zone)
		pinned := wire.Filter{Since: c.typed, Until: c.typed}.Pinned(now)
		if pinned.Since != c.since || pinned.Until != c.until {
			t.Errorf("%s in %s is pinned as %v", c.typed, c.zone, pinned)
		}
		inUTC := func(f wire.Filter) wire.Filter { return f.Pinned(now).AsRead(now.UTC()) }
		if shown := pinned.AsRead(now); inUTC(shown) != inUTC(pinned) {
			t.Errorf("%v is shown in %s as %v, which is another time", pinned, c.zone, shown)
		}
	}
}
