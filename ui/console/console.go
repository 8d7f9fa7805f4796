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
	"holdfast/ui/ops"
	"holdfast/ui/router"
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
	routes    router.Table[endpoint]
	sessions  sessions
	templates templates
}

// New returns a console, which takes next to no memory until it is first visited.
func New(o Options) *Console {
	c := &Console{Options: o}
	c.routes = c.table()
	return c
}

// visit is one request to the console.
type visit struct {
	*fasthttp.RequestCtx
	session *session // nil until logged in
	subject string   // the path's variable: an ID or a name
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
	if _, err := url.ParseRequestURI(target); err != nil || target[0] != '/' ||
		strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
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
		header.Set("Holdfast-Poll",
			strconv.FormatInt(min(max(pollCost*time.Since(start), minPoll), maxPoll).Milliseconds(), 10))
	}
}
