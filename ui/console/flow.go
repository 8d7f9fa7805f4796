package console

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/api"
)

// nodePitch is a node's height and the gap below it, in pixels, as the style sheet has them.
const nodePitch = 72

type sourceView struct {
	api.Source
	Status api.SourceStatus
	Health badge
}

type destinationView struct {
	api.Destination
	Status api.DestinationStatus
}

// wire is a connection in the picture: a curve on each side of its node.
type wire struct {
	api.Connection
	In, Out string
	Tone    tone
}

type flowView struct {
	Sources      []sourceView
	Wires        []wire
	Destinations []destinationView
	Height       int
}

func named[T any](items []T, name string, nameOf func(T) string) (item T, index int) {
	if index = slices.IndexFunc(items, func(each T) bool { return nameOf(each) == name }); index >= 0 {
		item = items[index]
	}
	return item, index
}

func sourceViews(flow api.Flow, status api.Status) (views []sourceView) {
	for _, source := range flow.Sources {
		_, connection := named(flow.Connections, source.Name, func(c api.Connection) string { return c.Source })
		if source.BuiltIn && connection < 0 {
			continue
		}
		view := sourceView{Source: source, Health: badge{"Receiving", good}}
		view.Status, _ = named(status.Sources, source.Name, sourceName)
		switch {
		case view.Status.CannotPull():
			view.Health = badge{"Cannot pull", bad}
		case status.Alerted(api.SourceRejecting, source.Name):
			view.Health = badge{"Rejecting", bad}
		case status.Alerted(api.SourceSilent, source.Name):
			view.Health = badge{"Silent", warn}
		case connection < 0:
			view.Health = badge{"Not connected", warn}
		case view.Status.Requests[api.Accepted] == 0:
			view.Health = badge{"Nothing yet", neutral}
		}
		views = append(views, view)
	}
	return views
}

func (c *Console) flow(v *visit) error {
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return err
	}
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	view := flowView{Sources: sourceViews(flow, status)}
	// Connections follow their sources, and destinations their connections, so that few wires cross.
	slices.SortStableFunc(flow.Connections, func(a, b api.Connection) int { return cmp.Compare(a.Source, b.Source) })
	place := map[string]float64{}
	for _, d := range flow.Destinations {
		lane, _ := named(status.Destinations, d.Name, laneName)
		view.Destinations = append(view.Destinations, destinationView{d, lane})
		sum, n := 0, 0
		for i, connection := range flow.Connections {
			if connection.Destination == d.Name {
				sum, n = sum+i, n+1
			}
		}
		place[d.Name] = float64(sum) / float64(max(n, 1))
	}
	slices.SortStableFunc(view.Destinations, func(a, b destinationView) int { return cmp.Compare(place[a.Name], place[b.Name]) })

	view.Height = nodePitch * max(len(view.Sources), len(flow.Connections), len(view.Destinations))
	middle := func(index, of int) int { return (view.Height-of*nodePitch)/2 + index*nodePitch + nodePitch/2 }
	curve := func(from, to int) string { return fmt.Sprintf("M0 %dC50 %[1]d 50 %d 100 %[2]d", from, to) }
	for i, connection := range flow.Connections {
		_, from := named(view.Sources, connection.Source, func(s sourceView) string { return s.Name })
		destination, to := named(view.Destinations, connection.Destination, func(d destinationView) string { return d.Name })
		y := middle(i, len(flow.Connections))
		view.Wires = append(view.Wires, wire{
			connection, curve(middle(from, len(view.Sources)), y), curve(y, middle(to, len(view.Destinations))), badgeOf(destination.Status.State).Tone,
		})
	}
	return show(c, v, "flow", frame{Title: "Flow", Section: "flow", Status: status, Live: true}, view)
}

func (c *Console) sendTest(v *visit) error {
	sent, err := c.Ops.SendTest(v, v.subject)
	if err != nil {
		return err
	}
	if sent.RequestID == "" {
		return api.Errorf(api.CodeConflict, "the source %s answered the test event with %d", v.subject, sent.Status)
	}
	v.session.flash.Store(new(fmt.Sprintf("The test event was answered with %d. This is what became of it.", sent.Status)))
	return v.redirect("/requests/" + sent.RequestID)
}
