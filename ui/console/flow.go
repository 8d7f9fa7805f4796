package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/wire"
)

type sourceView struct {
	wire.Source
	Status wire.SourceStatus
	Health badge
}

type destinationView struct {
	wire.Destination
	Status wire.DestinationStatus
}

// edge is a connection in the picture: a curve on each side of its node.
type edge struct {
	wire.Connection
	In, Out string
	Tone    tone
}

type flowView struct {
	Sources      []sourceView
	Wires        []edge
	Destinations []destinationView
	Search       string
}

// Rows is the height of the picture, in nodes.
func (f flowView) Rows() int { return max(len(f.Sources), len(f.Wires), len(f.Destinations), 1) }

func (f flowView) scrolls() bool {
	const inSight = 7
	return f.Rows() > inSight
}

// Above is the empty rows above a column of n nodes. A picture that must be scrolled starts each column at the top.
func (f flowView) Above(n int) int {
	if f.scrolls() {
		return 0
	}
	return (f.Rows() - n) / 2
}

// Below is the empty rows below a column of n nodes.
func (f flowView) Below(n int) int { return f.Rows() - n - f.Above(n) }

func sourceViews(flow wire.Flow, status wire.Status) (views []sourceView) {
	for _, source := range flow.Sources {
		connected := len(flow.From(source.Name)) > 0
		if source.BuiltIn && !connected {
			continue
		}
		view := sourceView{source, status.Source(source.Name), badge{"Receiving", good}}
		switch {
		case view.Status.CannotPull():
			view.Health = badge{"Cannot pull", bad}
		case status.Alerted(wire.SourceRejecting, source.Name):
			view.Health = badge{"Rejecting", bad}
		case status.Alerted(wire.SourceSilent, source.Name):
			view.Health = badge{"Silent", warn}
		case !connected:
			view.Health = badge{"Not connected", warn}
		case view.Status.LastRequest.IsZero() && (!source.BuiltIn || view.Status.Requests[wire.Accepted] == 0):
			view.Health = badge{"Nothing yet", neutral}
		}
		views = append(views, view)
	}
	return views
}

func (c *Console) flow(v *visit) error {
	search := strings.TrimSpace(v.arg("q"))
	terms := strings.Fields(strings.ToLower(search))
	view, status, err := c.flowAround(v, func(_, name string) bool {
		return !slices.ContainsFunc(terms, func(term string) bool {
			return !strings.Contains(strings.ToLower(name), term)
		})
	})
	if err != nil {
		return err
	}
	view.Search = search
	return show(c, v, "flow", frame{Title: "Flow", Section: "flow", Status: status, Live: true}, view)
}

// flowAround returns the sources, connections and destinations that are wanted,
// with the whole of each path through one.
func (c *Console) flowAround(
	v *visit, wanted func(kind, name string) bool,
) (view flowView, status wire.Status, err error) {
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return view, status, err
	}
	if status, err = c.Ops.Status(v); err != nil {
		return view, status, err
	}
	sources := sourceViews(flow, status) // before any connection is left out, since their health depends on those
	flow.Connections = slices.DeleteFunc(flow.Connections, func(c wire.Connection) bool {
		return !wanted("connection", c.Name) && !wanted("source", c.Source) && !wanted("destination", c.Destination)
	})
	sources = slices.DeleteFunc(sources, func(s sourceView) bool {
		return !wanted("source", s.Name) && len(flow.From(s.Name)) == 0
	})
	flow.Destinations = slices.DeleteFunc(flow.Destinations, func(d wire.Destination) bool {
		return !wanted("destination", d.Name) && !slices.ContainsFunc(flow.Connections, func(c wire.Connection) bool {
			return c.Destination == d.Name
		})
	})
	return layOut(sources, flow, status), status, nil
}

// urgencies says how badly each source and destination is doing. A source does as badly as any destination
// that it feeds. A picture that needs no scrolling has none, and so keeps its order.
func (f flowView) urgencies(connections []wire.Connection) (sources, destinations map[string]int) {
	if !f.scrolls() {
		return nil, nil
	}
	sources, destinations = map[string]int{}, map[string]int{}
	urgency := map[tone]int{warn: 1, bad: 2}
	for _, d := range f.Destinations {
		if destinations[d.Name] = urgency[badgeOf(d.Status.Condition()).Tone]; d.Status.Deliveries[wire.Dead] > 0 {
			destinations[d.Name]++
		}
	}
	for _, s := range f.Sources {
		sources[s.Name] = urgency[s.Health.Tone]
	}
	for _, c := range connections {
		sources[c.Source] = max(sources[c.Source], destinations[c.Destination])
	}
	return sources, destinations
}

func layOut(sources []sourceView, flow wire.Flow, status wire.Status) flowView {
	view := flowView{Sources: sources, Wires: make([]edge, len(flow.Connections))}
	for _, d := range flow.Destinations {
		view.Destinations = append(view.Destinations, destinationView{d, status.Destination(d.Name)})
	}
	// What is in trouble comes first. Connections follow their sources, and destinations their connections,
	// so that few wires cross.
	ofSource, ofDestination := view.urgencies(flow.Connections)
	bySource := func(a, b string) int { return cmp.Or(cmp.Compare(ofSource[b], ofSource[a]), cmp.Compare(a, b)) }
	slices.SortStableFunc(view.Sources, func(a, b sourceView) int { return bySource(a.Name, b.Name) })
	slices.SortStableFunc(flow.Connections, func(a, b wire.Connection) int { return bySource(a.Source, b.Source) })
	place := map[string]float64{}
	for _, d := range flow.Destinations {
		sum, n := 0, 0
		for i, connection := range flow.Connections {
			if connection.Destination == d.Name {
				sum, n = sum+i, n+1
			}
		}
		place[d.Name] = float64(sum) / float64(max(n, 1))
	}
	slices.SortStableFunc(view.Destinations, func(a, b destinationView) int {
		return cmp.Or(cmp.Compare(ofDestination[b.Name], ofDestination[a.Name]),
			cmp.Compare(place[a.Name], place[b.Name]))
	})

	middle := func(index, of int) float64 { return float64(view.Above(of)+index) + 0.5 }
	curve := func(from, to float64) string { return fmt.Sprintf("M0 %gC50 %[1]g 50 %g 100 %[2]g", from, to) }
	for i, connection := range flow.Connections {
		from := slices.IndexFunc(view.Sources, func(s sourceView) bool { return s.Name == connection.Source })
		to := slices.IndexFunc(view.Destinations, func(d destinationView) bool {
			return d.Name == connection.Destination
		})
		y := middle(i, len(flow.Connections))
		view.Wires[i] = edge{
			Connection: connection, Tone: badgeOf(status.Destination(connection.Destination).Condition()).Tone,
			In: curve(middle(from, len(view.Sources)), y), Out: curve(y, middle(to, len(view.Destinations))),
		}
	}
	return view
}
