package doctor

import (
	"context"
	"maps"
	"slices"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// outbound has a check for each destination whose kind has one, and for each upstream.
func (e *exam) outbound() (checks []check) {
	add := func(kind, name, table, chosenBy string, run func(context.Context) []finding.Finding) {
		// Without its proxy or its certificates, a connection would not be the one that deliveries make.
		lacking := e.lacking(table+"."+chosenBy, table+".proxy", table+".ca_file",
			table+".cert_file", table+".key_file")
		if lacking != nil {
			run = func(context.Context) []finding.Finding { return lacking }
		}
		checks = append(checks, check{kind, name, run})
	}
	for _, name := range slices.Sorted(maps.Keys(e.Config.Destinations)) {
		d := e.Config.Destinations[name]
		if checker, has := d.Settings.(transport.Checker); has {
			add("destination", name, "destinations."+name, d.ChosenBy, func(ctx context.Context) []finding.Finding {
				return checker.Check(ctx, d)
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Config.Sources)) {
		if upstream, table := e.Config.Sources[name].Pull, "sources."+name+".pull"; upstream != nil {
			add("upstream", name, table, "url", func(ctx context.Context) []finding.Finding {
				return one(dial.Check(ctx, upstream.Server, table))
			})
		}
	}
	return checks
}
