package console_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
)

func (s *site) inZone(name string) { s.do("GET", "/", nil, "Holdfast-Zone", name).is(200) }

func TestTimesAreShownAndReadInTheReadersZone(t *testing.T) {
	s := loggedIn(t)
	s.Reconfigure(strings.Replace(configuration(s.app), `"none"`, `"none", expect_every = "10m"`, 1))
	id := s.deadLetters(1)[0].Request.String()
	s.Send("spare", "{}")
	s.Monitor.Look(t.Context())
	s.Clock.Advance(11 * time.Minute)
	s.Monitor.Look(t.Context())

	s.inZone("America/Los_Angeles")
	shared := s.post("/requests", "since", "2027-01-03 19:00", "until", "19:01", "source", "github").location()
	for _, path := range []string{"/", "/?period=week", "/requests",
		"/deliveries", "/dead", shared, "/requests/" + id} {
		if text := s.get(path).is(200).text(); strings.Contains(text, " UTC") {
			t.Errorf("%s has a time in UTC: %s", path, text)
		}
	}
	s.get("/").says("Sun 19:00 PST: 2 accepted", "since 3 Jan 19:00 PST")
	for zone, want := range map[string]string{
		"Asia/Kathmandu": "08:45:00 +0545", "America/Los_Angeles": "19:00:00 PST", "Local": "03:00:00 UTC",
		"../nowhere": "03:00:00 UTC",
	} {
		s.inZone(zone)
		if rows := s.get(shared).says(want, "until 2027-01-0").rows(); !slices.Equal(rows, []string{id}) {
			t.Errorf("in %s the link finds %v", zone, rows)
		}
	}
}

func TestTabsKeepTheFilter(t *testing.T) {
	s := loggedIn(t)
	s.deadLetters(1)
	for from, want := range map[string]string{
		"/requests?contains=a&state=dead":        "/deliveries?contains=a&state=dead",
		"/requests?source=github&state=accepted": "/deliveries?source=github",
	} {
		if got := s.get(from).find(`href="([^"]+)">Deliveries`); got != want {
			t.Errorf("%s leads to %s", from, got)
		}
	}
	if got := s.get("/deliveries?source=github").find(`href="([^"]+)">Requests</a>\s*<a href="/deliv`); got != "/requests?source=github" {
		t.Errorf("the other tab leads to %s", got)
	}
}

func TestMenusShowWhateverTheFilterHas(t *testing.T) {
	page := loggedIn(t).get("/requests?state=DEAD&source=mistyped").is(400)
	if got := page.all(`<option value="(\w+)" selected`); !slices.Equal(got, []string{"DEAD", "mistyped"}) {
		t.Errorf("the menus show %v", got)
	}
}

func TestLongSearchIsRefusedBesideItsField(t *testing.T) {
	s := loggedIn(t)
	long := strings.Repeat("ü", 10_000)
	for path, field := range map[string]string{"/find": "q", "/requests": "body_contains", "/deliveries": "event_id"} {
		page := s.post(path, field, long).is(400).says("too long to search for")
		if page.find(`name="`+field+`" value="([^"]*)"`) != long {
			t.Errorf("%s loses the text", path)
		}
	}
}

func TestRefusedButtonLeadsBackToItsPage(t *testing.T) {
	s := loggedIn(t)
	s.get(s.post("/destinations/gone/pause", "back", "/flow").location()).is(200).says(`There is no destination "gone"`,
		"Connections")
}

func TestFormSentTwiceActsOnce(t *testing.T) {
	s := loggedIn(t)
	for shown := 1; shown <= 2; shown++ {
		once := s.get("/flow").find(`name="once" value="(\w+)"`)
		first, second := s.post("/sources/github/test", "once", once).location(),
			s.post("/sources/github/test", "once", once).location()
		if done := s.actions(); first != second || len(done) != shown {
			t.Errorf("they lead to %s and %s, after %v", first, second, done)
		}
	}
}

func TestEndedSessionStaysEnded(t *testing.T) {
	for name, end := range map[string]func(*site){
		"by a login link": func(s *site) { s.get(s.loginLink()).is(303) },
		"by a login":      func(s *site) { s.post("/login", "token", s.AdminToken()).is(303) },
		"by a token that was changed back": func(s *site) {
			s.Reconfigure("admin.token = 'another-token-that-is-long-enough'\n" + configuration(s.app))
			s.Reconfigure(configuration(s.app))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := loggedIn(t)
			base, err := url.Parse(s.AdminURL())
			check(t, err)
			kept := s.client.Jar.Cookies(base)
			s.Reconfigure(configuration(s.app))
			s.get("/").is(200)
			end(s)
			s.client.Jar.SetCookies(base, kept)
			s.get("/").is(303)
		})
	}
}

func TestFlowIsSearchedAndEachEndHasAPage(t *testing.T) {
	s := loggedIn(t)
	s.AwaitState(s.Send("github", ""), event.Delivered)
	s.Reconfigure(manySources(s.app.URL))
	const cards = `id="((?:source|destination)-[^"]+)"`
	path := []string{"destination-" + longName + "to-1", "source-" + longName + "07"}
	for address, want := range map[string][]string{
		"/flow?q=GitHub+07": path, "/flow?q=nothing": nil, "/sources/" + longName + "07": path,
		"/destinations/" + longName + "to-1": path[:1],
	} {
		if got := slices.Sorted(slices.Values(s.get(address).is(200).all(cards))); !slices.Equal(got, want) {
			t.Errorf("%s shows %v", address, got)
		}
	}
	s.get("/sources/unknown").is(404)
	s.get(s.get("/destinations/app").location()).says("Delivered")
}
