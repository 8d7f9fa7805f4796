package console

import (
	"slices"
	"strings"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

type requestList struct {
	ops.Window
	Form   filterForm
	Before string
}

// followable reports whether a filter's matches are known on arrival, which is when a tail looks at them.
func followable(f wire.Filter) bool {
	return (f.State == "" || slices.Contains(wire.RequestStates(), f.State)) &&
		f.Status == "" && f.Cause == "" && f.Job == "" && f.Until == ""
}

func (c *Console) requestList(v *visit) error {
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	form := filterForm{Filter: v.filter(), Path: "/requests", States: wire.States(), Status: status}
	list := requestList{Form: form, Before: v.arg("before")}
	list.Window, err = c.Ops.Window(v, form.Filter, "", list.Before)
	if list.Form.Problem, err = correctable(v, err); err != nil {
		return err
	}
	return show(c, v, "requests", frame{
		Title: "Requests", Section: "requests", Status: status,
		Here: filtered(form.Path, form.Filter, "before", list.Before),
		Live: list.Form.Problem == "" && list.Before == "" && followable(form.Filter),
	}, list)
}

// watched returns the IDs of the rows that the script has on its page.
func (v *visit) watched() []string {
	return strings.FieldsFunc(v.arg("watch"), func(r rune) bool { return r == ',' })
}

type tail struct {
	requestList
	Watched []wire.Request
}

// requestTail answers the script with rows alone: arrivals or the next slice of a search, and those that it watches.
func (c *Console) requestTail(v *visit) (err error) {
	t := tail{requestList: requestList{Form: filterForm{Filter: v.filter()}}}
	if t.Window, err = c.Ops.Window(v, t.Form.Filter, v.arg("from"), v.arg("before")); err != nil {
		return err
	}
	if t.Watched, err = c.Ops.Rows(v, v.watched()); err != nil {
		return err
	}
	return show(c, v, "tail", frame{Section: "requests"}, t)
}
