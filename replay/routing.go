package replay

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/lineage"
)

// routing is a configuration as an event.Routing.
type routing struct{ config *config.Config }

func (c routing) Obstacle(d *event.Delivery) event.Skip {
	if _, hold := lineage.CourseOf(c.config, d); hold != nil {
		return event.Skip(hold.Reason)
	}
	return ""
}

func (c routing) Route(r *event.Request, name, eventType string) (event.Route, bool) {
	source, connection := lineage.Source(c.config, r), c.config.Connections[name]
	if source == nil || connection == nil || connection.Source != source.Name {
		return event.Route{}, false
	}
	filtered := eventType != "" && !connection.Rule.Matches(eventType) // without a type, the router decides
	return event.Route{Connection: name, Destination: connection.Destination, Filtered: filtered}, true
}

// routingDigest sums up all that decides what a replay sends, and where. It is keyed, since a URL may be a credential.
func routingDigest(c *config.Config, key []byte) string {
	h := sha256.New()
	h.Write(key)
	for _, name := range slices.Sorted(maps.Keys(c.Connections)) {
		connection := c.Connections[name]
		fmt.Fprintf(h, "%q %q %q %#v %v\n", name, connection.Source, connection.Destination,
			connection.Rule.Spec(), c.Destinations[connection.Destination].URL.URL)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
