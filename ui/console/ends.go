package console

import "holdfast/internal/wire"

// endView is the page of one source or destination. Its flowView holds only that one and what it is connected to.
type endView struct {
	flowView
	Filter wire.Filter
}

func (c *Console) sourcePage(v *visit) error {
	return c.showEnd(v, "source", wire.Filter{Source: v.subject})
}

func (c *Console) destinationPage(v *visit) error {
	return c.showEnd(v, "destination", wire.Filter{Destination: v.subject})
}

func (c *Console) showEnd(v *visit, kind string, end wire.Filter) error {
	view, status, err := c.flowAround(v, func(k, name string) bool { return k == kind && name == v.subject })
	if err != nil {
		return err
	}
	if len(view.Sources)+len(view.Destinations) > 0 {
		return show(c, v, kind, frame{Title: v.subject, Section: "flow", Status: status, Live: true},
			endView{view, end})
	}
	// One that has left the configuration has only what is stored.
	if status.Source(end.Source).Name != "" {
		return v.redirect(filtered("/requests", end))
	}
	if status.Destination(end.Destination).Name != "" {
		return v.redirect(filtered("/deliveries", end))
	}
	return wire.Errorf(wire.CodeNotFound, "there is no %s %.64q", kind, v.subject)
}
