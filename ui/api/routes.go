package api

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
	"holdfast/ui/router"
)

// operation is what a route leads to.
type operation struct {
	summary    string   // for openapi.json
	parameters []string // all that its query may have
	serve      func(*call) error
}

func route(pattern, summary string, serve func(*call) error, parameters ...string) router.Route[*operation] {
	method, path, _ := strings.Cut(pattern, " ")
	return router.Route[*operation]{Method: method, Path: path, Handler: &operation{summary, parameters, serve}}
}

// table lists the API. A new operation of ui/ops takes a row here and a method of Client,
// from which `go test ./ui/api -run OpenAPI -update` writes its part of openapi.json.
func (h *Handler) table() router.Table[*operation] {
	var filter []string
	for _, field := range new(wire.Filter).Fields() {
		filter = append(filter, field.Name)
	}
	o, variable, paging := h.o.Ops, (*call).pathVariable, []string{"cursor", "limit"}
	tail, list := slices.Concat(filter, paging), slices.Concat(filter, paging, []string{"order"})
	export := slices.Concat(filter, []string{"credentials"})
	return router.Table[*operation]{
		route("GET /status", "Troubles, health, counts, lanes and unfinished jobs", plain(o.Status)),
		route("GET /stats", "The traffic of a period", with(parameter[wire.Period]("period"), o.Stats), "period"),
		route("GET /flow", "The sources, connections and destinations in force", plain(o.Flow)),
		route("GET /requests", "A page of requests", with((*call).list, o.Requests), list...),
		route("GET /requests/{id}", "A request with its headers and the start of its body", with(variable, o.Request)),
		route("GET /requests/{id}/body", "A request's whole body", raw(o.RequestBody)),
		route("GET /deliveries", "A page of deliveries", with((*call).list, o.Deliveries), list...),
		route("GET /deliveries/{id}", "A delivery with its attempts", with(variable, o.Delivery)),
		route("GET /deliveries/{id}/body", "The body that a delivery sends", raw(o.DeliveryBody)),
		route("GET /trace", "An event's requests, duplicates, deliveries and attempts",
			with(parameter[string]("id"), o.Trace), "id"),
		route("GET /dead-letters", "Dead letters by destination and cause",
			with(parameter[string]("destination"), o.DeadLetters), "destination"),
		route("GET /tail", "The requests that arrived after a cursor", with((*call).list, o.Tail), tail...),
		route("GET /export", "Requests as JSON Lines, one Exported a line", h.export, export...),
		route("POST /previews", "Count what a retry, replay or discard would select",
			with((*call).submission, o.Preview)),
		route("POST /jobs", "Start a retry, replay or discard", with((*call).submission, o.Submit)),
		route("GET /jobs", "A page of jobs, newest first", with((*call).paging, o.Jobs), paging...),
		route("GET /jobs/{id}", "A job and its progress", with(variable, o.Job)),
		route("POST /jobs/{id}/pause", "Pause a job", with(variable, o.PauseJob)),
		route("POST /jobs/{id}/resume", "Resume a job", with(variable, o.ResumeJob)),
		route("POST /jobs/{id}/cancel", "Cancel a job", with(variable, o.CancelJob)),
		route("GET /actions", "A page of operator actions, newest first", with((*call).paging, o.Actions), paging...),
		route("POST /destinations/{name}/pause", "Pause a destination", with(variable, o.Pause)),
		route("POST /destinations/{name}/resume", "Resume a destination", with(variable, o.Resume)),
		route("POST /pause", "Pause every destination", plain(o.PauseAll)),
		route("POST /resume", "Resume every destination", plain(o.ResumeAll)),
		route("POST /troubles/{name}/dismiss", "Take a trouble that has passed off the list, by TYPE or TYPE:SUBJECT",
			with(variable, o.Dismiss)),
		route("POST /reload", "Apply the configuration file", plain(o.Reload)),
		route("POST /try", "Run a connection's rules without sending", with(body[wire.Try], o.Try)),
		route("POST /sources/{name}/test",
			"Send a source a signed event: a sample, or one of a given type and body", h.sendTest),
		route("GET /backup", "A backup of the store", h.backup),
		route("POST /login-links", "Make a one-time link to the console", plain(h.o.LoginLink)),
		route("GET /openapi.json", "This description", h.describe),
	}
}

// with serves an operation whose input is read from the call.
func with[In, Out any](
	read func(*call) (In, error), operation func(context.Context, In) (Out, error),
) func(*call) error {
	return func(c *call) error {
		in, err := read(c)
		if err != nil {
			return err
		}
		out, err := operation(c.ctx, in)
		if err != nil {
			return err
		}
		return writeJSON(c.http, out)
	}
}

// plain serves an operation that takes nothing.
func plain[Out any](operation func(context.Context) (Out, error)) func(*call) error {
	return with((*call).pathVariable, func(ctx context.Context, _ string) (Out, error) { return operation(ctx) })
}

// raw serves a stranger's bytes, whatever type they claimed to have.
func raw(operation func(context.Context, string) (ops.Download, error)) func(*call) error {
	return func(c *call) error {
		body, err := operation(c.ctx, c.variable)
		if err == nil {
			attach(c.http, "application/octet-stream")
			c.http.SetBodyStream(body, body.Size)
		}
		return err
	}
}

// sendTest takes no body for the sample.
func (h *Handler) sendTest(c *call) (err error) {
	var event wire.TestEvent
	if c.noBody() != nil {
		if event, err = body[wire.TestEvent](c); err != nil {
			return err
		}
	}
	sent, err := h.o.Ops.SendTest(c.ctx, c.variable, event)
	if err != nil {
		return err
	}
	return writeJSON(c.http, sent)
}

func (h *Handler) export(c *call) error {
	credentials, err := c.choice("credentials", "false", "true")
	if err != nil {
		return err
	}
	produce, err := h.o.Ops.Export(c.ctx, wire.Export{Filter: wire.FilterOf(c.query.Get), Credentials: credentials})
	if err != nil {
		return err
	}
	return h.stream(c, "application/x-ndjson", produce)
}

func (h *Handler) backup(c *call) error { return h.stream(c, "application/octet-stream", h.o.Backup) }

func (h *Handler) describe(c *call) error {
	Inert(c.http, "application/json")
	c.http.SetBodyString(h.o.OpenAPI)
	return nil
}
