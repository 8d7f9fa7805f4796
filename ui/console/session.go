package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
)

const (
	sessionLife = 7 * 24 * time.Hour
	linkLife    = 15 * time.Minute
	maxSessions = 256 // and as many links; the oldest make room
)

// session is a logged-in browser, or a login link that has not been used.
type session struct {
	secret  string
	token   string        // it ends when the admin token changes
	expires time.Duration // on the uptime
	csrf    string
	zones   atomic.Pointer[zones]
	last    lastForm

	flash, refusal atomic.Pointer[string] // shown once, on the next page
}

// sessions are kept in memory alone, so a restart logs everyone out.
type sessions struct {
	mu              sync.Mutex
	browsers, links []*session
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (c *Console) issue(list *[]*session, life time.Duration) *session {
	s := &session{secret: rand.Text(), csrf: rand.Text(), token: c.Token(), expires: c.Clock.Uptime() + life}
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	*list = append((*list)[max(0, len(*list)-maxSessions+1):], s)
	return s
}

// lookUp returns the session with this secret if it is still good. With end, it is the last to do so.
func (c *Console) lookUp(list *[]*session, secret string, end bool) *session {
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	i := slices.IndexFunc(*list, func(s *session) bool { return same(s.secret, secret) })
	if i < 0 {
		return nil
	}
	s := (*list)[i]
	if end {
		*list = slices.Delete(*list, i, i+1)
	}
	if s.token != c.Token() || c.Clock.Uptime() >= s.expires {
		return nil
	}
	return s
}

// TokenChanged ends the sessions and links of other tokens for good, so that none returns if its token does.
func (c *Console) TokenChanged() {
	token := c.Token()
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	for _, list := range []*[]*session{&c.sessions.browsers, &c.sessions.links} {
		*list = slices.DeleteFunc(*list, func(s *session) bool { return s.token != token })
	}
}

// LoginLink makes a link that logs one browser in.
func (c *Console) LoginLink(context.Context) (wire.LoginLink, error) {
	link := c.issue(&c.sessions.links, linkLife)
	return wire.LoginLink{
		Path: "/login?code=" + link.secret, ExpiresAt: c.Clock.Now().Add(link.expires - c.Clock.Uptime()),
	}, nil
}

// cookieName differs by port, which cookies ignore, so that two consoles on one host do not log each other out.
func (v *visit) cookieName() string {
	sum := sha256.Sum256(v.Host())
	return fmt.Sprintf("holdfast_%x", sum[:4])
}

func (c *Console) findSession(v *visit) *session {
	return c.lookUp(&c.sessions.browsers, string(v.Request.Header.Cookie(v.cookieName())), false)
}

func (v *visit) setCookie(value string, life time.Duration) {
	var cookie fasthttp.Cookie
	cookie.SetKey(v.cookieName())
	cookie.SetValue(value)
	cookie.SetPath("/")
	cookie.SetMaxAge(int(life.Seconds()))
	cookie.SetHTTPOnly(true)
	cookie.SetSameSite(fasthttp.CookieSameSiteLaxMode) // so that a link in an alert opens its page
	cookie.SetSecure(v.IsTLS() || string(v.Request.Header.Peek("X-Forwarded-Proto")) == "https")
	v.Response.Header.SetCookie(&cookie)
}

type loginForm struct{ Next, Problem string }

func (c *Console) showLogin(v *visit, status int, form loginForm) error {
	v.SetStatusCode(status)
	return render(c, v, "login", frame{Title: "Log in", Here: link("/login", "next", form.Next)}, form)
}

func (c *Console) askToLogIn(v *visit) error {
	switch {
	case v.isPoll() || !v.IsGet():
		return c.showLogin(v, fasthttp.StatusUnauthorized,
			loginForm{v.cameFrom(), "Your session has ended, and nothing was changed."})
	case string(v.RequestURI()) == "/":
		return v.redirect("/login")
	}
	return v.redirect("/login?next=" + url.QueryEscape(string(v.RequestURI())))
}

func (c *Console) loginPage(v *visit) error {
	switch code := v.arg("code"); {
	case v.IsGet() && c.lookUp(&c.sessions.links, code, true) != nil:
		return c.admit(v)
	case v.session != nil:
		return v.redirect(localPath(v.arg("next")))
	case code != "":
		return c.showLogin(v, fasthttp.StatusUnauthorized,
			loginForm{Problem: "That link has been used or has expired. Each works once."})
	}
	return c.showLogin(v, fasthttp.StatusOK, loginForm{Next: v.arg("next")})
}

func (c *Console) login(v *visit) error {
	if token := strings.TrimSpace(v.arg("token")); token == "" || !same(token, c.Token()) {
		return c.showLogin(v, fasthttp.StatusUnauthorized,
			loginForm{v.arg("next"), "That is not this gateway's admin token."})
	}
	return c.admit(v)
}

// admit ends the session that the browser had, whose cookie it replaces.
func (c *Console) admit(v *visit) error {
	if v.session != nil {
		c.lookUp(&c.sessions.browsers, v.session.secret, true)
	}
	v.setCookie(c.issue(&c.sessions.browsers, sessionLife).secret, sessionLife)
	return v.redirect(localPath(v.arg("next")))
}

func (c *Console) logout(v *visit) error {
	c.lookUp(&c.sessions.browsers, v.session.secret, true)
	v.setCookie("", -time.Second)
	return v.redirect("/login")
}
