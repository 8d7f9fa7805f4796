package console

import (
	"cmp"
	"strings"

	"holdfast/internal/wire"
)

type tryView struct {
	wire.Connection // with what was typed
	Saved           wire.Connection
	Connections     []wire.Connection
	Request         string
	From            string // the request's source
	Input           *bodyView
	Tried           *wire.Tried
	ContentType     string // of what would be sent
	Problem         string
}

// try runs expressions only for a POST, so that a link cannot.
func (c *Console) try(v *visit) error {
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return err
	}
	view := tryView{Connections: flow.Connections, Request: strings.TrimSpace(v.arg("request"))}
	view.Connection = flow.Connection(v.arg("connection"))
	view.Saved = view.Connection
	here := link("/try", "connection", view.Name)
	if view.Problem, err = correctable(v, c.fillTry(v, &view)); err != nil {
		return err
	}
	if view.Input != nil && v.arg("request") != "" {
		here = link("/try", "connection", view.Name, "request", view.Request)
	}
	return show(c, v, "try", frame{Title: "Try a rule", Section: "flow", Here: here}, view)
}

func (c *Console) fillTry(v *visit, view *tryView) error {
	// What is shown of a saved expression may be masked, so one that was not edited runs as it was saved.
	edited := func(name string, shown *string) *string {
		typed := strings.ReplaceAll(v.arg(name), "\r\n", "\n")
		if view.Name != "" && typed == *shown {
			return nil
		}
		*shown = typed
		return new(strings.TrimSpace(typed))
	}
	attempt := wire.Try{Connection: view.Name}
	if v.IsPost() {
		attempt.Filter, attempt.Transform = edited("filter", &view.Filter), edited("transform", &view.Transform)
	}
	if view.Request == "" {
		latest, err := c.Ops.Requests(v,
			wire.List{Filter: wire.Filter{Source: view.Source, State: wire.Accepted}, Paging: wire.Paging{Limit: 1}})
		if err != nil || len(latest.Items) == 0 {
			return cmp.Or(err,
				wire.Errorf(wire.CodeNothingToDo, "there is no recent request to try it on; send a test event first"))
		}
		view.Request = latest.Items[0].ID
	}
	request, err := c.Ops.Request(v, view.Request)
	if err != nil {
		return err
	}
	view.Input, view.From = new(viewBody(&request, "")), request.Source
	if !v.IsPost() {
		return nil
	}
	attempt.RequestID = view.Request
	tried, err := c.Ops.Try(v, attempt)
	if err != nil {
		return err
	}
	view.Tried, view.ContentType = &tried, headerValue(request.Headers, "Content-Type")
	if tried.Output != nil {
		view.ContentType = tried.Output.ContentType
	}
	return nil
}
