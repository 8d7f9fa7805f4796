package console

import (
	"html/template"
	"time"
	_ "time/tzdata" // the reader's zone must be known on a machine without zone files

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
)

// zones are those that a session may show times in.
type zones struct {
	Browser string         // as the script named it
	Own     *time.Location // the browser's, or UTC if its name is unknown
	Shown   *time.Location // Own, or UTC by choice
}

// zoneNamed returns UTC for a name that it does not know. Go's "Local" is the server's zone, and not a reader's.
func zoneNamed(name string) *time.Location {
	if zone, err := time.LoadLocation(name); err == nil && zone != time.Local && name != "Etc/UTC" {
		return zone
	}
	return time.UTC
}

func (v *visit) zones() zones {
	if v.session != nil {
		if known := v.session.zones.Load(); known != nil {
			return *known
		}
	}
	return zones{"UTC", time.UTC, time.UTC}
}

// learnZone notes the zone that the script sends with its requests.
func (v *visit) learnZone() {
	if name := string(v.Request.Header.Peek("Holdfast-Zone")); name != "" && name != v.zones().Browser {
		own := zoneNamed(name)
		v.session.zones.Store(&zones{name, own, own})
	}
}

func chooseZone(v *visit) error {
	chosen := v.zones()
	if chosen.Shown = chosen.Own; v.subject == "utc" {
		chosen.Shown = time.UTC
	}
	v.session.zones.Store(&chosen)
	return v.redirect(localPath(v.arg("back")))
}

// timeFormats are the template functions that depend on the reader's zone.
func (c *Console) timeFormats(zone *time.Location) template.FuncMap {
	now := func() time.Time { return c.Clock.Now().In(zone) }
	return template.FuncMap{
		"clock":    func(t time.Time) string { return clockReading(t, now()) },
		"local":    func(text string) string { return phrase.InZone(text, now()) },
		"asRead":   func(f wire.Filter) wire.Filter { return f.AsRead(now()) },
		"zoneName": zone.String,
		"zoneNow":  func() string { return now().Format("MST") },
	}
}

// clockReading is in now's zone, with as much of the date as differs from today's.
func clockReading(t, now time.Time) string {
	switch t = t.In(now.Location()); {
	case t.Year() != now.Year():
		return t.Format("Jan 2 2006 15:04:05 MST")
	case t.YearDay() != now.YearDay():
		return t.Format("Jan 2 15:04:05 MST")
	}
	return t.Format("15:04:05 MST")
}
