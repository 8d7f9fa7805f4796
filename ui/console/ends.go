package console

import "holdfast/internal/api"

// endView is the page of one source or destination. Its flowView holds only that one and what it is connected to.
type endView struct {
	flowView
	Filter api.Filter
}

func (c *Console) sourcePage(v *visit) error {
	return c.showEnd(v, "source", api.Filter{Source: v.subject})
}

func (c *Console) destinationPage(v *visit) error {
	return c.showEnd(v, "destination", api.Filter{Destination: v.subject})
}

func (c *Console) showEnd(v *visit, kind string, end api.Filter) error {
	view, status, err := c.flowAround(v, func(k, name string) bool { return k == kind && name == v.subject })
	if err != nil {
		return err
	}
	if len(view.Sources)+len(view.Destinations) > 0 {
		return show(c, v, kind, frame{Title: v.subject, Section: "flow", Status: status, Live: true}, endView{view, end})
	}
	// One that has left the configuration has only what is stored.
	if _, i := named(status.Sources, end.Source, func(s api.SourceStatus) string { return s.Name }); i >= 0 {
		return v.redirect(filtered("/requests", end))
	}
	if _, i := named(status.Destinations, end.Destination, func(d api.DestinationStatus) string { return d.Name }); i >= 0 {
		return v.redirect(filtered("/deliveries", end))
	}
	return api.Errorf(api.CodeNotFound, "there is no %s %.64q", kind, v.subject)
}
