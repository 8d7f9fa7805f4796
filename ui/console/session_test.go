package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"holdfast/internal/wire"
	"holdfast/ui/api"
)

func TestNothingIsShownWithoutASession(t *testing.T) {
	s := newSite(t)
	id := s.deadLetters(1)[0]
	for _, path := range append(pages(), "/tail", "/find?q=a", "/confirm",
		"/requests/"+id.Request.String(), "/deliveries/"+id.String()+"/body") {
		if a := s.get(path); !strings.HasPrefix(a.location(), "/login") || a.body != "" {
			t.Errorf("%s leads to %s with %q", path, a.location(), a.body)
		}
	}
	s.post("/destinations/app/pause").is(401)
	s.do("GET", "/tail", nil, "Holdfast-Poll", "1").is(401)
}

func TestLoginLinkWorksOnceAndExpires(t *testing.T) {
	s := newSite(t)
	used, late := s.loginLink(), s.loginLink()
	s.do("HEAD", used, nil).is(401)
	s.get(used).is(303)
	s.client.Jar = nil
	s.get(used).is(401).says("has been used or has expired")
	s.Clock.Advance(15 * time.Minute)
	s.get(late).is(401)
}

func TestTokenLoginStaysOnThisSite(t *testing.T) {
	s := newSite(t)
	s.post("/login", "token", "").is(401)
	s.post("/login", "token", "wrong").is(401).says("not this gateway's admin token")
	for next, want := range map[string]string{
		"/dead?a=b": "/dead?a=b", "": "/", "//example.com": "/", `/\example.com`: "/", "https://example.com/": "/",
		"/\t/example.com": "/",
	} {
		if got := s.post("/login", "token", " "+s.AdminToken()+"\n", "next", next).location(); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestCookie(t *testing.T) {
	s := newSite(t)
	for scheme, secure := range map[string]bool{"http": false, "https": true} {
		cookie, err := http.ParseSetCookie(s.do("GET", s.loginLink(), nil,
			"X-Forwarded-Proto", scheme).header.Get("Set-Cookie"))
		check(t, err)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode ||
			cookie.Secure != secure || strings.Contains(cookie.Value, s.AdminToken()) {
			t.Errorf("over %s the cookie is %v", scheme, cookie)
		}
	}
}

func TestSessionEnds(t *testing.T) {
	for name, end := range map[string]func(*site){
		"at logout":    func(s *site) { s.post("/logout").is(303) },
		"after a week": func(s *site) { s.Clock.Advance(7 * 24 * time.Hour) },
		"with a new token": func(s *site) {
			s.Reconfigure("admin.token = 'another-token-that-is-long-enough'\n" + configuration(s.app))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := loggedIn(t)
			base, err := url.Parse(s.AdminURL())
			check(t, err)
			kept := s.client.Jar.Cookies(base)
			end(s)
			s.client.Jar.SetCookies(base, kept)
			s.get("/").is(303)
		})
	}
}

func TestChangesNeedTheSessionsToken(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(1)
	stale := s.csrf
	s.get(s.loginLink())
	for _, path := range []string{"/jobs", "/destinations/app/pause", "/sources/github/test", "/try", "/logout"} {
		for _, s.csrf = range []string{"", stale} {
			s.post(path, "kind", "discard", "state", "dead").is(403)
		}
		s.get(path + "?kind=discard&state=dead")
	}
	actions, err := s.Ops.Actions(t.Context(), wire.Paging{})
	if err != nil || len(actions.Items) > 0 {
		t.Errorf("actions %+v, %v", actions.Items, err)
	}
	s.get("/").is(200)
	s.get(api.Prefix + "/status").is(401) // which has no such token, and so takes no cookie
}

func TestEveryAnswerForbidsInlineScriptAndFraming(t *testing.T) {
	s := loggedIn(t)
	for _, path := range append(pages(), "/login", "/missing", "/assets/logo.svg") {
		h := s.get(path).header
		policy := h.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") ||
			!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") ||
			h.Get("X-Frame-Options") != "DENY" || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %v", path, h)
		}
	}
}
