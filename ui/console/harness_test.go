package console_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/testkit/leaktest"
	"holdfast/ui/api"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var check = gatewaytest.Check

// site is a gateway with one GitHub source and one application,
// and a client that keeps cookies and follows no redirect.
type site struct {
	*gatewaytest.Gateway
	t      testing.TB
	app    *gatewaytest.App
	client *http.Client
	csrf   string
}

func configuration(app *gatewaytest.App) string {
	return fmt.Sprintf(`
sources.github = { provider = "github", secret = "the-source-secret" }
sources.spare = { provider = "none" }
destinations.app = { url = "%s/hooks?key=the-url-secret" }
connections.main = { source = "github", destination = "app" }
`, app.URL)
}

func newSite(t testing.TB) *site {
	jar, err := cookiejar.New(nil)
	check(t, err)
	s := &site{t: t, app: gatewaytest.NewApp(t)}
	s.Gateway = gatewaytest.Start(t, configuration(s.app))
	s.client = &http.Client{Jar: jar, Transport: &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

func loggedIn(t testing.TB) *site {
	s := newSite(t)
	s.get(s.loginLink()).is(303)
	s.csrf = s.get("/").find(`name="csrf" value="(\w+)"`)
	return s
}

func (s *site) loginLink() string {
	link, err := (&api.Client{URL: s.AdminURL(), Token: s.AdminToken()}).LoginLink(s.t.Context())
	check(s.t, err)
	return link.Path
}

// deadLetters makes n, and then mends the application.
func (s *site) deadLetters(n int) (ids []event.DeliveryID) {
	s.app.Answer(422)
	for range n {
		ids = append(ids, s.Send("github", ""))
	}
	for _, id := range ids {
		s.AwaitState(id, event.Dead)
	}
	s.app.Answer(200)
	return ids
}

type answer struct {
	t      testing.TB
	path   string
	status int
	header http.Header
	body   string
}

// do takes headers as name and value in turn.
func (s *site) do(method, path string, form url.Values, headers ...string) answer {
	s.t.Helper()
	request, err := http.NewRequest(method, s.AdminURL()+path, strings.NewReader(form.Encode()))
	check(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	return answer{s.t, path, response.StatusCode, response.Header, string(body)}
}

func (s *site) get(path string) answer { return s.do("GET", path, nil) }

// post adds the session's token to fields, which are given as name and value in turn.
func (s *site) post(path string, fields ...string) answer {
	form := url.Values{"csrf": {s.csrf}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return s.do("POST", path, form)
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d: %s", a.path, a.status, status, a.text())
	}
	return a
}

func (a answer) location() string {
	a.t.Helper()
	return a.is(303).header.Get("Location")
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(a.body, " "))), " ")
}

func (a answer) says(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if !strings.Contains(a.text(), text) {
			a.t.Errorf("%s does not say %q: %s", a.path, text, a.text())
		}
	}
	return a
}

func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (a answer) find(pattern string) string {
	a.t.Helper()
	found := a.all(pattern)
	if len(found) == 0 {
		a.t.Fatalf("%s has no %s: %s", a.path, pattern, a.text())
	}
	return found[0]
}

func (a answer) rows() []string { return a.all(`<tr id="(\w+)"`) }

// hiddenFields are those of the page's forms, as a browser would send them.
func (a answer) hiddenFields() url.Values {
	form := url.Values{}
	for _, match := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(a.body,
		-1) {
		form.Add(match[1], html.UnescapeString(match[2]))
	}
	return form
}

func pages() []string {
	return []string{"/", "/?period=day", "/?period=week", "/requests",
		"/deliveries", "/dead", "/jobs", "/activity", "/flow", "/try"}
}
