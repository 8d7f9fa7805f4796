package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"holdfast/internal/event"
	"holdfast/internal/wire"
)

func TestBrowserInUse(t *testing.T) {
	browser := startChromium(t)
	for name, use := range map[string]func(reader){
		"controls": controlsStayThemselves, "tail": tailLeavesRowsBeingRead, "double click": doubleClickActsOnce,
		"zone": timesAreTheReaders, "long names": longNamesFit, "deliveries": deliveriesAreLive,
		"counts": tailKeepsTheCounts,
	} {
		t.Run(name, func(t *testing.T) { use(newReader(t, browser)) })
	}
}

func (s *site) actions() (done []string) {
	page, err := s.Ops.Actions(s.t.Context(), wire.Paging{})
	check(s.t, err)
	for _, a := range page.Items {
		done = append(done, a.Action+" "+a.Subject)
	}
	return done
}

func controlsStayThemselves(r reader) {
	const pause, resume = `[action="/destinations/app/pause"] button`, `[action="/destinations/app/resume"] button`
	_, err := r.Ops.Pause(r.t.Context(), "app")
	check(r.t, err)
	r.open("/flow")
	r.follow(resume)
	r.hurry()
	r.expect(shows("You resumed"))
	r.value(element(pause) + ".focus()")
	r.Reconfigure(configuration(r.app) + fmt.Sprintf("destinations.ahead.url = %q", r.app.URL))
	r.until(element("#destination-ahead"))
	r.expect("document.activeElement ===" + element(pause) + "&& !" + shows("You resumed"))

	x, y := r.middleOf(pause)
	check(r.t, r.browser.pointAt(x, y))
	_, err = r.Ops.Pause(r.t.Context(), "app")
	check(r.t, err)
	r.until(element(resume))
	r.value("addEventListener('submit', () => (window.sent = true))")
	check(r.t, r.browser.write(kb.Enter))
	check(r.t, r.browser.clickAt(x+2, y))
	r.expect("!window.sent && " + element(resume))
	check(r.t, r.browser.pointAt(5, 5))
	r.follow(resume)
	r.expect(shows("You resumed"))
}

func tailLeavesRowsBeingRead(r reader) {
	arrive := func(n int) (last string) {
		for range n {
			last = r.Send("github", "").Request.String()
		}
		return last
	}
	_, err := r.Ops.Pause(r.t.Context(), "app")
	check(r.t, err)
	arrive(50)
	r.Clock.Advance(time.Minute)
	r.open("/requests")
	r.hurry()
	r.value("scrollTo(0, 700)")
	const places = "[...rows.rows].map((row) => row.id + row.getBoundingClientRect().top)"
	before := r.value(places)
	arrive(120)
	r.until(shows("120 new"))
	_, err = r.Ops.Resume(r.t.Context(), "app")
	check(r.t, err)
	r.Run(time.Second, "the deliveries", func() bool { return r.Count(event.Delivered) == 170 })
	last := arrive(3)
	r.until(shows("123 new") + "&& !rows.innerText.includes('pending') && !rows.innerText.includes('paused')")
	if after := r.value(places); after != before {
		r.t.Errorf("the rows were\n%s\nand are\n%s", before, after)
	}
	r.follow("#rows tr:nth-child(25) .lead a")
	r.back()
	r.until(fmt.Sprintf("String(%s) === %q && %s", places, before, shows("123 new")))
	r.click("#arrivals")
	r.until("scrollY === 0 && rows.rows[0].id === '" + last + "' && arrivals.hidden")
}

func doubleClickActsOnce(r reader) {
	r.open("/destinations/app")
	r.follow(`[action$="/pause"] button`)
	x, y := r.middleOf(`[action$="/resume"] button`)
	r.value("addEventListener('submit', () => (window.sent = true))")
	check(r.t, chromedp.Do(r.browser.(chromium).ctx,
		chromedp.MouseClickXY(float64(x), float64(y), chromedp.ClickCount(2))))
	r.expect("!window.sent && " + shows("You paused"))
}

func timesAreTheReaders(r reader) {
	r.Clock.Advance(12 * time.Minute)
	r.Send("spare", "{}")
	r.open("/requests")
	r.click(".filters summary")
	r.fill("[name=since]", "2027-01-04 04:00")
	r.fill("[name=until]", "4:30")
	r.follow(".filters button")
	r.expect(shows("04:12:00 CET") + "&& decodeURIComponent(location.search).includes('04:30:00+01:00')")
	r.follow("#zone button")
	r.expect(shows("03:12:00 UTC") + "&&" + element("[name=until]") + ".value === '2027-01-04 03:30'")
	r.follow("#zone button")
	r.open("/requests?since=2027-01-04T04:00")
	r.expect(shows("04:12:00 CET") + "&& decodeURIComponent(location.search).endsWith('04:00:00+01:00')")
}

const longName = "github-enterprise-platform-engineering-production-webhooks-"

func manySources(url string) string {
	var text strings.Builder
	for i := range 60 {
		fmt.Fprintf(&text, "sources.%s%02d.provider = 'none'\n", longName, i)
		fmt.Fprintf(&text, "connections.%[1]s%02[2]d = { source = '%[1]s%02[2]d', destination = '%[1]sto-%[3]d' }\n",
			longName, i, i%3)
	}
	for i := range 3 {
		fmt.Fprintf(&text, "destinations.%sto-%d.url = %q\n", longName, i, url)
	}
	return text.String()
}

func longNamesFit(r reader) {
	r.Reconfigure(manySources(r.app.URL))
	ctx := r.browser.(chromium).ctx
	r.t.Cleanup(func() { check(r.t, chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900))) })
	atEachWidth := func(path string, inspect func()) {
		r.open(path)
		for _, width := range []int64{1280, 390} {
			check(r.t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 844)))
			r.expect(`document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll(".button, .badge, .node *, .route span, .from")]
				.every((e) => e.scrollWidth <= e.clientWidth + 1 && (!e.closest(".card") ||
					e.getBoundingClientRect().right <= e.closest(".card, td").getBoundingClientRect().right + 1))`)
			r.expect(`[...document.forms].every((form) => [...form.elements].every((e) => !(e.name in HTMLFormElement.prototype || e.id in HTMLFormElement.prototype)))`)
			inspect()
		}
	}
	atEachWidth("/", func() { r.expect(shows("Get your first webhook")) })
	r.app.Answer(422)
	var id event.DeliveryID
	for range 16 {
		id = r.Send(longName+"07", "{}")
		r.AwaitState(id, event.Dead)
	}
	for _, path := range append(pages(), "/sources/"+longName+"07",
		"/destinations/"+longName+"to-1", "/requests/"+id.String(),
		"/confirm?kind=retry&id="+id.String(), "/confirm?kind=retry&contains=%7B&source="+longName+"07") {
		atEachWidth(path, func() {})
	}
	atEachWidth("/flow", func() {
		r.expect(element(`[action$="/pause"]`) + ".getBoundingClientRect().top < 1.5 * innerHeight")
	})
	atEachWidth("/requests", func() {
		r.expect(`[...document.querySelectorAll(".id")].every((id) => id.checkVisibility())`)
		r.value("scrollTo(0, 0), rows.querySelector('input').checked = true, rows.querySelector('input').focus()")
		for range 24 {
			check(r.t, r.browser.write(kb.Tab))
			r.expect("document.activeElement.getBoundingClientRect().bottom <= " +
				element(".selection") + ".getBoundingClientRect().top")
		}
	})
}
