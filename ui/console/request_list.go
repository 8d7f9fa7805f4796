package console

import (
	"slices"
	"strings"

	"holdfast/internal/api"
	"holdfast/ui/ops"
)

// filterForm is the bar above a list.
type filterForm struct {
	api.Filter
	Path    string
	States  []string
	Status  api.Status
	Problem string
}

// Active reports whether anything is filtered out.
func (f filterForm) Active() bool { return f.Filter != api.Filter{} }

// Folded is the part of the filter whose fields are out of sight.
func (f filterForm) Folded() api.Filter {
	f.State, f.Source, f.Destination, f.Contains = "", "", "", ""
	return f.Filter
}

type requestList struct {
	ops.Window
	Form    filterForm
	Before  string
	Follows bool
}

// followable reports whether a filter's matches are known on arrival, which is when a tail looks at them.
func followable(f api.Filter) bool {
	return (f.State == "" || slices.Contains(api.RequestStates(), f.State)) && f.Status == "" && f.Cause == "" && f.Job == "" && f.Until == ""
}

func (c *Console) requestList(v *visit) error {
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	list := requestList{Form: filterForm{Filter: v.filter(), Path: "/requests", States: api.States(), Status: status}, Before: v.arg("before")}
	list.Window, err = c.Ops.Window(v, list.Form.Filter, "", list.Before)
	if list.Form.Problem, err = correctable(v, err); err != nil {
		return err
	}
	list.Follows = list.Form.Problem == "" && list.Before == "" && followable(list.Form.Filter)
	return show(c, v, "requests", frame{Title: "Requests", Section: "requests", Status: status, Live: list.Follows}, list)
}

// requestTail answers the script with rows alone: arrivals, or the next slice of a search.
func (c *Console) requestTail(v *visit) (err error) {
	list := requestList{Form: filterForm{Filter: v.filter()}}
	if list.Window, err = c.Ops.Window(v, list.Form.Filter, v.arg("from"), v.arg("before")); err != nil {
		return err
	}
	return render(c, v, "tail", frame{}, list)
}

// find takes any ID to its trace, and other text to a search of bodies.
func (c *Console) find(v *visit) error {
	text := strings.TrimSpace(v.arg("q"))
	if text != "" {
		trace, err := c.Ops.Trace(v, text)
		if err == nil {
			return v.redirect("/requests/" + focusOf(trace, text).ID)
		}
		if ops.Explain(err).Code != api.CodeNotFound {
			return err
		}
		v.session.flash.Store(new("No request, delivery or event has that ID, so this is a search of the bodies."))
	}
	return v.redirect(link("/requests", "contains", text))
}
