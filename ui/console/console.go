// Package console is the HTML face of the admin listener. Every page is rendered here from
// ui/ops and works without JavaScript; the one script only keeps pages fresh.
//
// Payloads, headers and responses are hostile. They reach a page only through
// html/template, and nothing in this package marks text as safe HTML.
package console

import (
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/clock"
	"holdfast/internal/wire"
	"holdfast/ui/ops"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A live page asks again after pollCost times what its last answer took, within these bounds.
const (
	pollCost = 50
	minPoll  = 1500 * time.Millisecond
	maxPoll  = 10 * time.Second
)

// Options are a Console's parts. All are required.
type Options struct {
	Ops   *ops.Service
	Clock clock.Clock
	Log   *slog.Logger
	Token func() string // the admin token in force
}

// Console is safe for concurrent use.
type Console struct {
	Options
	sessions  sessions
	templates templates
}

// New returns a console, which takes next to no memory until it is first visited.
func New(o Options) *Console { return &Console{Options: o} }

// visit is one request to the console.
type visit struct {
	*fasthttp.RequestCtx
	session *session // nil until logged in
	subject string   // the path's second segment: an ID or a name
	now     time.Time
}

func (v *visit) arg(name string) string { return string(v.args().Peek(name)) }

func (v *visit) args() *fasthttp.Args {
	if v.IsPost() {
		return v.PostArgs()
	}
	return v.QueryArgs()
}

// isPoll reports whether the script is asking, and not a person.
func (v *visit) isPoll() bool { return len(v.Request.Header.Peek("Holdfast-Poll")) > 0 }

// redirect keeps the location relative, since behind a tunnel the listener does not know its own address.
func (v *visit) redirect(location string) error {
	v.Response.Header.Set("Location", location)
	v.SetStatusCode(fasthttp.StatusSeeOther)
	return nil
}

func (v *visit) redirected() bool { return v.Response.StatusCode() == fasthttp.StatusSeeOther }

// cameFrom returns the page whose form or link led here.
func (v *visit) cameFrom() string {
	from, err := url.Parse(string(v.Referer()))
	if err != nil {
		return "/"
	}
	return localPath(from.RequestURI())
}

// localPath returns target if it can only lead to this console, and otherwise the overview.
func localPath(target string) string {
	if _, err := url.ParseRequestURI(target); err != nil || target[0] != '/' || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}

// Handle answers every path that is not the API's.
func (c *Console) Handle(ctx *fasthttp.RequestCtx) {
	start, header := time.Now(), &ctx.Response.Header
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	v := &visit{RequestCtx: ctx, now: c.Clock.Now()}
	if err := c.dispatch(v); err != nil {
		c.refuse(v, err)
	}
	if v.isPoll() {
		header.Set("Holdfast-Poll", strconv.FormatInt(min(max(pollCost*time.Since(start), minPoll), maxPoll).Milliseconds(), 10))
	}
}

func (c *Console) dispatch(v *visit) error {
	segments := strings.Split(string(v.Path()), "/")
	if len(segments) > 2 {
		v.subject, segments[2] = segments[2], "*"
	}
	method := string(v.Method())
	if v.IsHead() {
		method = fasthttp.MethodGet
	}
	route := method + " " + strings.Join(segments, "/")
	v.session = c.findSession(v)
	switch {
	case route == "GET /assets/*":
		return serveAsset(v)
	case route == "GET /login":
		return c.loginPage(v)
	case route == "POST /login":
		return c.login(v)
	case v.session == nil:
		return c.askToLogIn(v)
	}
	v.learnZone()
	nameParameters(v.args())
	switch handler := c.handler(route); {
	case method != fasthttp.MethodGet && !isSearch(route) && !same(v.arg("csrf"), v.session.csrf):
		return c.problem(v, fasthttp.StatusForbidden, "That form is out of date", "Nothing was changed. Go back and try again.")
	case handler == nil:
		return wire.Errorf(wire.CodeNotFound, "the console has no such page")
	case v.IsPost() && v.arg("once") != "":
		return v.session.last.once(v, handler)
	default:
		return handler(v)
	}
}

// isSearch reports whether a POST does no more than a link could.
func isSearch(route string) bool {
	return route == "POST /find" || route == "POST /requests" || route == "POST /deliveries"
}

// handler returns what answers a route for someone who is logged in. Only a POST changes anything.
func (c *Console) handler(route string) func(*visit) error {
	switch route {
	case "GET /":
		return c.overview
	case "GET /find", "POST /find":
		return c.find
	case "POST /requests", "POST /deliveries":
		return c.applyFilter
	case "GET /requests":
		return c.requestList
	case "GET /tail":
		return c.requestTail
	case "GET /requests/*":
		return c.requestTrace
	case "GET /requests/*/body":
		return download(c.Ops.RequestBody)
	case "GET /deliveries":
		return c.deliveryList
	case "GET /watch":
		return c.deliveryRows
	case "GET /deliveries/*/body":
		return download(c.Ops.DeliveryBody)
	case "GET /dead":
		return c.deadLetters
	case "GET /confirm":
		return c.jobConfirm
	case "GET /jobs":
		return c.jobList
	case "POST /jobs":
		return c.jobSubmit
	case "GET /jobs/*":
		return c.jobShow
	case "POST /jobs/*/pause":
		return act(c.Ops.PauseJob, "You paused the job.")
	case "POST /jobs/*/resume":
		return act(c.Ops.ResumeJob, "You resumed the job.")
	case "POST /jobs/*/cancel":
		return act(c.Ops.CancelJob, "You cancelled the job. What it had not started is left as it was.")
	case "GET /activity":
		return c.activity
	case "GET /flow":
		return c.flow
	case "GET /sources/*":
		return c.sourcePage
	case "GET /destinations/*":
		return c.destinationPage
	case "POST /destinations/*/pause":
		return act(c.Ops.Pause, "You paused the destination. Requests are still taken, and their deliveries wait without ageing.")
	case "POST /destinations/*/resume":
		return act(c.Ops.Resume, "You resumed the destination.")
	case "POST /troubles/*/dismiss":
		return act(c.Ops.Dismiss, "Dismissed. If it happens again, it will be listed again.")
	case "GET /sources/*/test":
		return c.testPage
	case "POST /sources/*/test":
		return c.sendTest
	case "GET /try", "POST /try":
		return c.try
	case "POST /zone/*":
		return chooseZone
	case "POST /logout":
		return c.logout
	}
	return nil
}
