package console

import (
	"slices"
	"strings"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

// longestAddress is what proxies commonly take. A list's filter is in its address.
const longestAddress = 8000

// filterForm is the bar above a list.
type filterForm struct {
	wire.Filter
	Path    string
	States  []string
	Status  wire.Status
	Problem string
}

// Active reports whether anything is filtered out.
func (f filterForm) Active() bool { return f.Filter != wire.Filter{} }

// Folded is the part of the filter whose fields are out of sight.
func (f filterForm) Folded() wire.Filter {
	f.State, f.Source, f.Destination, f.Contains = "", "", "", ""
	return f.Filter
}

// Tab links to a list with the same filter, but for a state that no delivery can have.
func (f filterForm) Tab(path string) string {
	if path == "/deliveries" && slices.Contains(wire.RequestStates(), f.State) {
		f.State = ""
	}
	if address := filtered(path, f.Filter); len(address) <= longestAddress {
		return address
	}
	return path
}

// LongNames reports whether a list needs wider columns for sources and destinations.
func (f filterForm) LongNames() bool {
	const usual = 20
	return slices.ContainsFunc(f.Menus(), func(m menu) bool {
		return slices.ContainsFunc(m.Options, func(name string) bool { return len(name) > usual })
	})
}

// menu is a choice among names.
type menu struct {
	Name, Chosen string
	Options      []string
}

// Menus always offer what the filter has, so that the fields never show another filter than the rows do.
func (f filterForm) Menus() []menu {
	menus := []menu{
		{"state", f.State, slices.Clone(f.States)}, {"source", f.Source, nil}, {"destination", f.Destination, nil},
	}
	for _, s := range f.Status.Sources {
		menus[1].Options = append(menus[1].Options, s.Name)
	}
	for _, d := range f.Status.Destinations {
		menus[2].Options = append(menus[2].Options, d.Name)
	}
	for i, m := range menus {
		if m.Chosen != "" && !slices.Contains(m.Options, m.Chosen) {
			menus[i].Options = append(menus[i].Options, m.Chosen)
		}
	}
	return menus
}

// filter pins times in the reader's zone, or in the one that a form was shown in.
func (v *visit) filter() wire.Filter {
	zone := v.zones().Shown
	if name := v.arg("zone"); name != "" {
		zone = zoneNamed(name)
	}
	return wire.FilterOf(v.arg).Pinned(v.now.In(zone))
}

// applyFilter leads to the address of a filtered list. The form is posted, since what was typed may not fit in one.
func (c *Console) applyFilter(v *visit) error {
	return c.openList(v, string(v.Path()), v.filter(), frame{})
}

func (c *Console) openList(v *visit, path string, filter wire.Filter, f frame) (err error) {
	address := filtered(path, filter)
	if len(address) <= longestAddress {
		return v.redirect(address)
	}
	form := filterForm{Filter: filter, Path: path, States: wire.States()}
	form.Problem, _ = correctable(v, wire.Errorf(wire.CodeInvalid,
		"that is too long to search for: it makes an address of %s characters, and %s is the most. "+
			"Search for a part of it",
		phrase.Number(len(address)), phrase.Number(longestAddress)))
	if form.Status, err = c.Ops.Status(v); err != nil {
		return err
	}
	f.Title, f.Section, f.Here, f.Status = capital(path[1:]), "requests", path, form.Status
	if path == "/deliveries" {
		form.States = wire.DeliveryStates()
		return show(c, v, "deliveries", f, deliveryList{Form: form})
	}
	return show(c, v, "requests", f, requestList{Form: form})
}

// find takes any ID to its trace, and other text to a search of bodies.
func (c *Console) find(v *visit) error {
	text := strings.TrimSpace(v.arg("q"))
	if text != "" {
		trace, err := c.Ops.Trace(v, text)
		if err == nil {
			return v.redirect(traceAddress(trace, text))
		}
		if code := ops.Explain(err).Code; code != wire.CodeNotFound && code != wire.CodeInvalid {
			return err
		}
	}
	err := c.openList(v, "/requests", wire.Filter{Contains: text}, frame{Find: text})
	if text != "" && v.redirected() {
		v.session.flash.Store(new("No request, delivery or event had that ID, so this is a search of the bodies."))
	}
	return err
}
