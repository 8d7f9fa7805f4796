package console

import (
	"strings"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/ui/router"
)

// access is what a visit needs to be let through to a handler.
type access int

const (
	acts   access = iota // a session, and that session's CSRF token
	reads                // a session: it does no more than a link could
	anyone               // nothing
)

type endpoint struct {
	access access
	serve  func(*visit) error
}

func route(pattern string, a access, serve func(*visit) error) router.Route[endpoint] {
	method, path, _ := strings.Cut(pattern, " ")
	return router.Route[endpoint]{Method: method, Path: path, Handler: endpoint{a, serve}}
}

// table lists the console's pages and forms. Only a POST changes anything.
func (c *Console) table() router.Table[endpoint] {
	return router.Table[endpoint]{
		route("GET /assets/{name}", anyone, serveAsset),
		route("GET /login", anyone, c.loginPage),
		route("POST /login", anyone, c.login),
		route("GET /", reads, c.overview),
		route("GET /find", reads, c.find),
		route("POST /find", reads, c.find),
		route("POST /requests", reads, c.applyFilter),
		route("POST /deliveries", reads, c.applyFilter),
		route("GET /requests", reads, c.requestList),
		route("GET /tail", reads, c.requestTail),
		route("GET /requests/{id}", reads, c.requestTrace),
		route("GET /requests/{id}/body", reads, download(c.Ops.RequestBody)),
		route("GET /deliveries", reads, c.deliveryList),
		route("GET /watch", reads, c.deliveryRows),
		route("GET /deliveries/{id}/body", reads, download(c.Ops.DeliveryBody)),
		route("GET /dead", reads, c.deadLetters),
		route("GET /confirm", reads, c.jobConfirm),
		route("GET /jobs", reads, c.jobList),
		route("POST /jobs", acts, c.jobSubmit),
		route("GET /jobs/{id}", reads, c.jobShow),
		route("POST /jobs/{id}/pause", acts, act(c.Ops.PauseJob, "You paused the job.")),
		route("POST /jobs/{id}/resume", acts, act(c.Ops.ResumeJob, "You resumed the job.")),
		route("POST /jobs/{id}/cancel", acts,
			act(c.Ops.CancelJob, "You cancelled the job. What it had not started is left as it was.")),
		route("GET /activity", reads, c.activity),
		route("GET /flow", reads, c.flow),
		route("GET /sources/{name}", reads, c.sourcePage),
		route("GET /destinations/{name}", reads, c.destinationPage),
		route("POST /destinations/{name}/pause", acts, act(c.Ops.Pause,
			"You paused the destination. Requests are still taken, and their deliveries wait without ageing.")),
		route("POST /destinations/{name}/resume", acts, act(c.Ops.Resume, "You resumed the destination.")),
		route("POST /troubles/{name}/dismiss", acts,
			act(c.Ops.Dismiss, "Dismissed. If it happens again, it will be listed again.")),
		route("GET /sources/{name}/test", reads, c.testPage),
		route("POST /sources/{name}/test", acts, c.sendTest),
		route("GET /try", reads, c.try),
		route("POST /try", acts, c.try),
		route("POST /zone/{name}", acts, chooseZone),
		route("POST /logout", acts, c.logout),
	}
}

func (c *Console) dispatch(v *visit) error {
	method := string(v.Method())
	if v.IsHead() {
		method = fasthttp.MethodGet
	}
	found, subject, _ := c.routes.Find(method, string(v.Path()))
	v.subject, v.session = subject, c.findSession(v)
	switch {
	case found.access == anyone:
		return found.serve(v)
	case v.session == nil:
		return c.askToLogIn(v)
	}
	v.learnZone()
	nameParameters(v.args())
	switch {
	case found.access == acts && method != fasthttp.MethodGet && !same(v.arg("csrf"), v.session.csrf):
		return c.problem(v, fasthttp.StatusForbidden, "That form is out of date",
			"Nothing was changed. Go back and try again.")
	case found.serve == nil:
		return wire.Errorf(wire.CodeNotFound, "the console has no such page")
	case v.IsPost() && v.arg("once") != "":
		return v.session.last.once(v, found.serve)
	}
	return found.serve(v)
}
