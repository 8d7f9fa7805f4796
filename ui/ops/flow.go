package ops

import (
	"cmp"
	"context"

	"holdfast/internal/config"
	"holdfast/internal/wire"
)

// Flow returns the sources, connections and destinations in force.
func (s *Service) Flow(context.Context) (wire.Flow, error) {
	c, secrets := s.o.Config(), s.secrets()
	flow := wire.Flow{IngestURL: s.o.IngestURL, Connections: []wire.Connection{}, Destinations: []wire.Destination{}}
	for _, name := range sortedNames(c.Sources) {
		source := c.Sources[name]
		view := wire.Source{
			Name: name, Provider: source.Provider, BuiltIn: name == config.AlertSource, Secrets: len(source.Secrets),
			MaxBody: source.MaxBody, DedupeWindow: wire.Seconds(source.DedupeWindow.Seconds()),
			ExpectEvery: wire.Seconds(source.ExpectEvery.Seconds()),
		}
		if source.Path != "" {
			view.URL = cmp.Or(c.PublicURL, s.o.IngestURL) + source.Path
		}
		if source.Pull != nil {
			view.PullsFrom = source.Pull.URL.Display
		}
		flow.Sources = append(flow.Sources, view)
	}
	for _, name := range sortedNames(c.Connections) {
		connection := c.Connections[name]
		spec := connection.Rule.Spec()
		flow.Connections = append(flow.Connections, wire.Connection{
			Name: name, Source: connection.Source, Destination: connection.Destination, Events: spec.Events,
			Filter: secrets.Text(spec.Filter), Transform: secrets.Text(spec.Transform), OrderBy: spec.OrderBy,
		})
	}
	for _, name := range sortedNames(c.Destinations) {
		d := c.Destinations[name]
		flow.Destinations = append(flow.Destinations, wire.Destination{
			Name: name, URL: d.URL.Display, Pull: d.OnDemand, Timeout: wire.Seconds(d.Timeout.Seconds()),
			Concurrency: d.Concurrency, Rate: d.Rate, Breaker: d.Breaker, Sign: string(d.Sign),
			MaxAge: wire.Seconds(d.Retry.MaxAge.Seconds()), MaxAttempts: d.Retry.MaxAttempts,
		})
	}
	return flow, nil
}
