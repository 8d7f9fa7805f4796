package console_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/event"
)

// Browsers differ in what they keep of a page that is left, so these run in two.
func TestBrowserBackAndReload(t *testing.T) {
	for name, start := range map[string]func(*testing.T) driver{"Chromium": startChromium, "Firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			browser := start(t)
			for name, use := range map[string]func(reader){
				"ticks": ticksStayWithTheirRows, "filter": fieldsMatchTheRows, "banner": bannerIsShownOnce,
				"pause": pausedTailKeepsItsRows, "draft": draftSurvives, "mistake": mistakeKeepsTheInput,
			} {
				t.Run(name, func(t *testing.T) { use(newReader(t, browser)) })
			}
		})
	}
}

func ticksStayWithTheirRows(r reader) {
	for _, list := range []string{"/requests", "/deliveries"} {
		r.deadLetters(2)
		r.open(list)
		chosen := r.value(element("tbody input") + ".value")
		onlyChosen := "[...document.querySelectorAll('tbody :checked')].every((box) => box.value === '" + chosen + "')"
		r.poll()
		r.click("tbody input")
		r.follow(".selection [value=replay]")
		r.expect(shows(chosen))
		r.deadLetters(1)
		r.back()
		r.expect(element("tbody input") + ".value !== '" + chosen + "' &&" + onlyChosen)

		r.click("[value=" + chosen + "]")
		r.deadLetters(1)
		r.reload()
		r.expect(onlyChosen)
	}
}

func fieldsMatchTheRows(r reader) {
	r.Send("spare", "apple")
	r.Clock.Advance(time.Hour)
	r.Send("spare", "pear")
	const field = "[name=body_contains]"
	showsApples := element(field) + ".value === 'apple' && " + element("[name=source]") + ".value === 'spare' &&" +
		element(`[href^="/confirm"]`) + ".href.includes('contains=apple') &&" +
		shows("04:00:00 CET") + "&& !" + shows("05:00:00 CET")
	r.open("/requests?source=spare&contains=apple")
	for _, first := range []func(){func() {}, r.poll} {
		first()
		r.fill(field, "pear")
		r.value(element("[name=source]") + ".value = ''")
		r.follow(".filters button")
		r.expect("location.search === '?contains=pear' &&" + shows("05:00:00 CET"))
		r.back()
		r.expect(showsApples)
	}
	r.fill(field, "plum")
	r.reload()
	r.expect(showsApples)
}

func bannerIsShownOnce(r reader) {
	const said = "You paused the destination"
	r.open("/destinations/app")
	r.follow(`[action$="/pause"] button`)
	r.expect(shows(said))
	r.follow(`#nav [href="/jobs"]`)
	r.back()
	r.expect("!" + shows(said))
	r.follow(`[action$="/resume"] button`)
	r.expect(shows("You resumed"))
	r.reload()
	r.expect("!" + shows("You resumed"))
}

func pausedTailKeepsItsRows(r reader) {
	read := r.Send("spare", "{}").Request.String()
	r.open("/requests")
	r.click("#live")
	r.follow(".lead a")
	r.Send("spare", "{}")
	asLeft := element("#live") + ".textContent === 'Paused' &&" +
		element("#rows tr") + ".id === '" + read + "' &&" + shows("1 new")
	r.back()
	r.until(asLeft)
	r.reload()
	r.until(asLeft)
	r.click("#arrivals")
	r.until(element("#rows") + ".rows.length === 2 && !" + shows("1 new"))
}

func draftSurvives(r reader) {
	r.AwaitState(r.Send("github", `{"n":7}`), event.Delivered)
	const field, draft = "[name=transform]", "{seven: .body.n}"
	kept := element(field) + ".value === '" + draft + "'"
	r.open("/try")
	r.fill(field, draft)
	r.follow(".picks a")
	r.expect(kept + "&&" + shows("not the rule of main"))
	r.follow(".submit button")
	r.until("document.activeElement.id === 'result'")
	r.expect(`((box) => box.top >= 0 && box.bottom <= innerHeight)(` + element("#result") + `.getBoundingClientRect())`)
	r.expect(element("#result") + `.innerText.match(/application\/json[^]*"seven": 7/)`)
	r.follow(`#nav [href="/jobs"]`)
	r.back()
	r.expect(kept)

	r.Clock.Advance(8 * 24 * time.Hour)
	r.follow(".submit button")
	r.value(element("[name=token]") + ".value = '" + r.AdminToken() + "'")
	r.follow("button")
	r.until("location.pathname === '/try' &&" + kept + "&&" + shows("Times in "+readersZone))
	r.click("#drop-draft")
	r.reload()
	r.expect(element(field) + ".value === ''")
}

func mistakeKeepsTheInput(r reader) {
	r.Send("spare", "{}")
	r.value(element("#find") + ".value = 'é '.repeat(10000)")
	r.leave(func() { r.value(element(".find") + ".requestSubmit()") })
	r.expect(shows("too long to search for") + "&&" + element("#find") + ".value.length === 19999")
	r.reload() // which must not ask to post the form again
	r.expect(shows("04:00:00 CET") + "&& !" + shows("too long"))
	r.open("/requests?since=" + strings.Repeat("x", 100))
	r.expect(shows("is not a time") + "&&" + element("[name=since]") + ".value.length === 100")
}
