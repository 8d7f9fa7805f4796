package doctor

import (
	"context"
	"errors"
	"io/fs"

	"github.com/valyala/fasthttp"

	"holdfast/internal/datadir"
	"holdfast/internal/finding"
	"holdfast/scheduler/transport/dial"
)

const startServer = "Start it with `sudo systemctl start holdfast` or `holdfast serve`. " +
	"If it will not start, `journalctl -u holdfast` says why."

func (e *exam) server(ctx context.Context) []finding.Finding {
	if lacking := e.lacking("listen"); lacking != nil {
		return lacking
	}
	base := e.IngestURL
	if base == "" {
		var err error
		if base, err = datadir.Read(e.Config.DataDir, datadir.AdminURL); errors.Is(err, fs.ErrNotExist) {
			return one(finding.Fail.Saying("no server is running with its data in %s", e.Config.DataDir).
				Advise(startServer))
		} else if err != nil {
			return one(cannotLook(err))
		}
	} else if got, err := e.askLocal(ctx, base, plainBody()); err == nil && !got.fromHoldfast() {
		return one(finding.Fail.Saying("what answers at %s is not Holdfast", base).
			Advise("Stop the program that has the port, or change listen."))
	} else if err == nil && e.neverServed() {
		return one(finding.Fail.Saying("the Holdfast at %s does not keep its data in %s", base, e.Config.DataDir).
			Advise("Name its configuration with -c FILE, restart it if data_dir has changed, " +
				"or give this one another port."))
	}
	got, err := e.askLocal(ctx, base, nil)
	switch {
	case errors.Is(err, errNotConnected):
		return one(finding.Fail.Saying("no server is running at %s: %s", base, dial.Why(ctx, err)).Advise(startServer))
	case err != nil:
		return one(finding.Fail.Saying("%s takes connections and does not answer: %s", base, dial.Why(ctx, err)).
			Advise("See `journalctl -u holdfast`: it may be recovering or failing to start. " +
				"After a change to listen or [tls], restart it."))
	case got.status != fasthttp.StatusOK:
		return one(finding.Fail.Saying("answers %d at %s/healthz, so it cannot store requests", got.status, base).
			Advise("`holdfast status` gives the reason."))
	}
	return one(finding.OK.Saying("running at %s, and able to store requests", base))
}

// neverServed reports whether the data folder lacks the files that every server makes.
// The token alone may have been deleted, to change it.
func (e *exam) neverServed() bool {
	lacks := func(name string) bool {
		_, err := datadir.Read(e.Config.DataDir, name)
		return errors.Is(err, fs.ErrNotExist)
	}
	return e.Config.DataDir != "" && lacks(datadir.AdminToken) && lacks(datadir.AdminURL)
}

// troubles repeats the server's own list, so that a clean report does not hide it.
// A server that cannot be asked is for the server check to tell of.
func (e *exam) troubles(ctx context.Context) (findings []finding.Finding) {
	if e.Status == nil {
		return nil
	}
	status, err := e.Status(ctx)
	if err != nil {
		return nil
	}
	if len(status.Troubles) == 0 {
		return one(finding.OK.Saying("the server lists none"))
	}
	for _, t := range status.Troubles {
		findings = append(findings, finding.Warn.Saying("%s", t.Text).About(t.Subject).
			Advise("`holdfast status` gives the commands to run."))
	}
	return findings
}
