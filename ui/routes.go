package ui

import (
	"context"
	_ "embed"
	"slices"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

//go:embed openapi.json
var openAPI string

func (s *Server) apiRoutes() []route {
	var filter []string
	for _, field := range new(wire.Filter).Fields() {
		filter = append(filter, field.Name)
	}
	o, variable, paging := s.o.Ops, (*call).pathVariable, []string{"cursor", "limit"}
	list := slices.Concat(filter, paging, []string{"order"})
	return []route{
		{"GET", "/status", nil, plain(o.Status)},
		{"GET", "/stats", []string{"period"}, with((*call).period, o.Stats)},
		{"GET", "/flow", nil, plain(o.Flow)},
		{"GET", "/requests", list, with((*call).list, o.Requests)},
		{"GET", "/requests/{id}", nil, with(variable, o.Request)},
		{"GET", "/requests/{id}/body", nil, raw(o.RequestBody)},
		{"GET", "/deliveries", list, with((*call).list, o.Deliveries)},
		{"GET", "/deliveries/{id}", nil, with(variable, o.Delivery)},
		{"GET", "/deliveries/{id}/body", nil, raw(o.DeliveryBody)},
		{"GET", "/trace", []string{"id"}, with(parameter("id"), o.Trace)},
		{"GET", "/dead-letters", []string{"destination"}, with(parameter("destination"), o.DeadLetters)},
		{"GET", "/tail", slices.Concat(filter, paging), with((*call).list, s.tail)},
		{"GET", "/export", slices.Concat(filter, []string{"credentials"}), s.export},
		{"POST", "/previews", nil, with((*call).submission, o.Preview)},
		{"POST", "/jobs", nil, with((*call).submission, o.Submit)},
		{"GET", "/jobs", paging, with((*call).paging, o.Jobs)},
		{"GET", "/jobs/{id}", nil, with(variable, o.Job)},
		{"POST", "/jobs/{id}/pause", nil, with(variable, o.PauseJob)},
		{"POST", "/jobs/{id}/resume", nil, with(variable, o.ResumeJob)},
		{"POST", "/jobs/{id}/cancel", nil, with(variable, o.CancelJob)},
		{"GET", "/actions", paging, with((*call).paging, o.Actions)},
		{"POST", "/destinations/{name}/pause", nil, with(variable, o.Pause)},
		{"POST", "/destinations/{name}/resume", nil, with(variable, o.Resume)},
		{"POST", "/pause", nil, plain(o.PauseAll)},
		{"POST", "/resume", nil, plain(o.ResumeAll)},
		{"POST", "/troubles/{name}/dismiss", nil, with(variable, o.Dismiss)},
		{"POST", "/reload", nil, plain(o.Reload)},
		{"POST", "/try", nil, with(body[wire.Try], o.Try)},
		{"POST", "/sources/{name}/test", nil, with((*call).testEvent, s.sendTest)},
		{"GET", "/backup", nil, s.backup},
		{"POST", "/login-links", nil, plain(s.loginLink)},
		{"GET", "/openapi.json", nil, describe},
	}
}

// with serves an operation whose input is read from the call.
func with[In, Out any](read func(*call) (In, error), operation func(context.Context, In) (Out, error)) func(*call) error {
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

func (c *call) period() (wire.Period, error) { return wire.Period(c.query.Get("period")), nil }

func (s *Server) tail(ctx context.Context, l wire.List) (wire.Page[wire.Request], error) {
	return s.o.Ops.Tail(ctx, l.Filter, l.Paging)
}

// sourceTest is a test event with the source that it is for.
type sourceTest struct {
	source string
	event  wire.TestEvent
}

// testEvent takes no body for the sample.
func (c *call) testEvent() (t sourceTest, err error) {
	if t.source = c.variable; c.noBody() != nil {
		t.event, err = body[wire.TestEvent](c)
	}
	return t, err
}

func (s *Server) sendTest(ctx context.Context, t sourceTest) (wire.Sent, error) {
	return s.o.Ops.SendTest(ctx, t.source, t.event)
}

func (s *Server) export(c *call) error {
	credentials, err := c.choice("credentials", "false", "true")
	if err != nil {
		return err
	}
	produce, err := s.o.Ops.Export(c.ctx, wire.Export{Filter: c.filter(), Credentials: credentials})
	if err != nil {
		return err
	}
	return s.stream(c.http, "application/x-ndjson", produce)
}

func (s *Server) backup(c *call) error {
	if s.o.Backup == nil {
		return errNoRoute
	}
	return s.stream(c.http, "application/octet-stream", s.o.Backup)
}

func (s *Server) loginLink(context.Context) (wire.LoginLink, error) {
	if s.o.LoginLink == nil {
		return wire.LoginLink{}, errNoRoute
	}
	return s.o.LoginLink()
}

func describe(c *call) error {
	inert(c.http, "application/json")
	c.http.SetBodyString(openAPI)
	return nil
}
