package console

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/wire"
)

type testForm struct {
	Source, EventType, Body string
	Patterns                []string // of the source's connections
	Problem                 string
}

func (c *Console) testPage(v *visit) error { return c.showTestForm(v, testForm{Source: v.subject}) }

func (c *Console) showTestForm(v *visit, form testForm) error {
	flow, err := c.Ops.Flow(v)
	if err != nil {
		return err
	}
	if flow.Source(form.Source).URL == "" {
		return wire.Errorf(wire.CodeNotFound, "there is no source %.64q that has a URL to send to", form.Source)
	}
	for _, connection := range flow.From(form.Source) {
		form.Patterns = append(form.Patterns, connection.Events...)
	}
	slices.Sort(form.Patterns)
	form.Patterns = slices.Compact(form.Patterns)
	return show(c, v, "test",
		frame{Title: "Send a test event", Section: "flow", Here: "/sources/" + form.Source + "/test"}, form)
}

func (c *Console) sendTest(v *visit) error {
	// A browser sends each line break of a text area as CRLF.
	form := testForm{Source: v.subject, EventType: strings.TrimSpace(v.arg("event_type")),
		Body: strings.ReplaceAll(v.arg("body"), "\r\n", "\n")}
	sent, err := c.Ops.SendTest(v, form.Source, wire.TestEvent{EventType: form.EventType, Body: wire.Bytes(form.Body)})
	if err == nil && sent.RequestID == "" {
		err = wire.Errorf(wire.CodeConflict, "the source %s answered the test event with %d", form.Source, sent.Status)
	}
	if err != nil {
		if form.Problem, err = correctable(v, err); err != nil {
			return err
		}
		return c.showTestForm(v, form)
	}
	v.session.flash.Store(new(fmt.Sprintf("The test event was answered with %d. This is what became of it.",
		sent.Status)))
	return v.redirect("/requests/" + sent.RequestID)
}
