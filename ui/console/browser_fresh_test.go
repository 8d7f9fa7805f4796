package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"holdfast/internal/event"
)

func TestBrowserThatLosesTheServerVouchesForNothing(t *testing.T) {
	s := newSite(t)
	s.AwaitState(s.Send("github", ""), event.Delivered)
	admin, err := url.Parse(s.AdminURL())
	check(t, err)
	var current atomic.Pointer[http.HandlerFunc]
	sound := http.HandlerFunc(httputil.NewSingleHostReverseProxy(admin).ServeHTTP)
	current.Store(&sound)
	tunnel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*current.Load())(w, r)
	}))
	t.Cleanup(tunnel.Close)

	r := reader{s, chromium{newChromium(t, "error: Failed to load resource")}}
	check(t, r.browser.open(tunnel.URL+s.loginLink()))
	r.hurry()
	r.value("((timeout) => (AbortSignal.timeout = (ms) => timeout(window.impatient && ms === overdue ? 50 : " +
		"ms)))(AbortSignal.timeout.bind(AbortSignal))")
	var claims []string
	for _, text := range []string{"All is well", "Nothing needs you", "Receiving", "Healthy"} {
		claims = append(claims, shows(text))
	}
	well := strings.Join(claims, "&&") + "&& !" + shows("not answering")
	r.until(well)
	for _, kind := range []string{"cut", "answered by the tunnel", "hung"} {
		mended := make(chan struct{})
		fault := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch kind {
			case "cut":
				panic(http.ErrAbortHandler)
			case "hung":
				select {
				case <-mended:
				case <-request.Context().Done():
				}
			}
			http.NotFound(w, request)
		})
		r.value(fmt.Sprint("window.impatient = ", kind == "hung"))
		current.Store(&fault)
		r.until(shows("Holdfast is not answering") + "&&" +
			shows("Offline") + "&& !(" + strings.Join(claims, "||") + ")")
		r.value("window.impatient = false")
		current.Store(&sound)
		close(mended)
		r.until(well)
	}
}

func deliveriesAreLive(r reader) {
	_, err := r.Ops.Pause(r.t.Context(), "app")
	check(r.t, err)
	read := r.Send("github", "")
	r.open("/deliveries")
	r.hurry()
	r.click("tbody input")
	_, err = r.Ops.Resume(r.t.Context(), "app")
	check(r.t, err)
	r.AwaitState(read, event.Delivered)
	r.deadLetters(1)
	r.until("deliveries.innerText.includes('Delivered') && " + element("#nav .tally"))
	r.expect("deliveries.rows.length === 1 && " + element("tbody :checked") + ".value === '" + read.String() + "'")

	r.click("tbody input")
	r.click("h1")
	r.until("deliveries.rows.length === 2 && deliveries.rows[0].innerText.includes('Dead')")
}

func tailKeepsTheCounts(r reader) {
	r.open("/requests")
	r.hurry()
	r.deadLetters(2)
	r.until(element("#nav .tally") + "?.textContent === '2' && " +
		element("#nav [aria-current]") + ".pathname === '/requests'")
}

func TestPagesAreUTF8WhateverWasSent(t *testing.T) {
	s := loggedIn(t)
	event := s.Event("github", []byte("{}"))
	event.Headers.Set("X-Note", "caf\xe9")
	event.Headers.Set("X-GitHub-Event", "cr\xe8me")
	trace := "/requests/" + s.Post(event).Request.String()
	s.get(trace).says("caf\uFFFD")
	for _, path := range append(pages(), trace) {
		if !utf8.ValidString(s.get(path).is(200).body) {
			t.Errorf("%s is not UTF-8", path)
		}
	}
}

func TestLargeFlowStartsWithWhatFails(t *testing.T) {
	s := loggedIn(t)
	var text strings.Builder
	for i := 10; i < 30; i++ {
		fmt.Fprintf(&text, "sources.s%d.provider = 'none'\ndestinations.d%[1]d.url = %[2]q\n", i, s.app.URL)
		fmt.Fprintf(&text, "connections.c%d = { source = 's%[1]d', destination = 'd%[1]d' }\n", i)
	}
	s.Reconfigure(text.String())
	s.app.Answer(422)
	s.AwaitState(s.Send("s27", "{}"), event.Dead)
	page := s.get("/flow")
	got := []string{page.find(`href="/sources/(\w+)"`), page.find(`href="#connection-(\w+)"`),
		page.find(`href="/destinations/(\w+)"`)}
	if strings.Join(got, " ") != "s27 c27 d27" {
		t.Errorf("the picture starts with %v", got)
	}
}
