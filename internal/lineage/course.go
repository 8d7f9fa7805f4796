package lineage

import (
	"slices"
	"strings"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/route"
)

// Source returns the source of a stored request, under whatever name it has now, or nil if it has left.
func Source(cfg *config.Config, r *event.Request) *config.Source {
	return cfg.SourceOf(r.Source, r.ID.Time())
}

// Course is how a delivery goes on under a configuration.
type Course struct {
	Source *config.Source
	Rule   *route.Rule
}

// Hold is why a delivery cannot go on.
type Hold struct {
	Reason string // a clause, such as "destination app has left the configuration"
	Remedy string // an imperative: the change after which it goes on as it would have
}

// CourseOf returns how d goes on, or else why it cannot. A delivery keeps its
// destination when its connection is pointed elsewhere, and the rule that went with it.
func CourseOf(cfg *config.Config, d *event.Delivery) (Course, *Hold) {
	return CourseWith(cfg, d, func(source *config.Source) error {
		_, err := cfg.Destinations[d.Destination].SignerFor(source)
		return err
	})
}

// CourseWith is CourseOf for a caller that keeps the destination's signers, and so knows whether it can sign.
func CourseWith(cfg *config.Config, d *event.Delivery, canSign func(*config.Source) error) (Course, *Hold) {
	source, connection := cfg.SourceOf(d.Source, d.ID.Request.Time()), cfg.Connections[d.Connection]
	destination := cfg.Destinations[d.Destination]
	if source == nil || connection == nil || destination == nil {
		return Course{}, missing(d, source == nil, connection == nil, destination == nil)
	}
	leg := config.Leg{Connection: d.Connection, Source: source.Name, Destination: d.Destination}
	if connection.Leg() == leg {
		return Course{source, connection.Rule}, nil
	}
	if err := canSign(source); err != nil {
		return Course{}, &Hold{
			"destination " + d.Destination + " cannot sign for source " + source.Name + " (" + err.Error() + ")",
			"change the destination's sign or secret",
		}
	}
	rule, recorded := cfg.Past.Rules[leg]
	switch {
	case rule != nil:
		return Course{source, rule}, nil
	case d.Routed || !recorded && !connection.Rule.HasExpressions(): // no expression is left to run
		return Course{source, connection.Rule}, nil
	}
	return Course{}, &Hold{
		"connection " + d.Connection + " was pointed elsewhere, and the rules that it had for " +
			d.Destination + " are not known",
		"point it from " + source.Name + " to " + d.Destination + " again",
	}
}

func missing(d *event.Delivery, source, connection, destination bool) *Hold {
	var parts []string
	if source {
		parts = append(parts, "source "+d.Source)
	}
	if connection {
		parts = append(parts, "connection "+d.Connection)
	}
	if destination {
		parts = append(parts, "destination "+d.Destination)
	}
	last := len(parts) - 1
	if last == 0 {
		return &Hold{parts[0] + " has left the configuration", "put " + parts[0] + " back"}
	}
	all := strings.Join(parts[:last], ", ") + " and " + parts[last]
	return &Hold{all + " have left the configuration", "restore the configuration"}
}

// Heirs returns the connections on which a replay of d goes: its own, if that still
// has its source. Otherwise those of its source that are new to the request stand in,
// if they lead to the same destination, or if d is unfinished and that too has gone.
func Heirs(cfg *config.Config, r *event.Request, d *event.Delivery) (heirs []*config.Connection) {
	source := Source(cfg, r)
	if source == nil {
		return nil
	}
	if c := cfg.Connections[d.Connection]; c != nil && c.Source == source.Name {
		return []*config.Connection{c}
	}
	stranded := d.Unfinished() && cfg.Destinations[d.Destination] == nil
	for _, c := range source.Connections {
		if c.Destination == d.Destination || stranded {
			heirs = append(heirs, c)
		}
	}
	if len(heirs) == 0 {
		return nil
	}
	known := make(map[string]bool, len(r.Routes))
	for _, route := range r.Routes {
		known[route.Connection] = true
	}
	return slices.DeleteFunc(heirs, func(c *config.Connection) bool { return known[c.Name] })
}
