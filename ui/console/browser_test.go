package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
)

// tab is a page in a Chromium of its own. Whatever it complains of fails the test.
type tab struct {
	*site
	ctx context.Context
}

func newTab(t *testing.T) tab {
	b := tab{newSite(t), newChromium(t)}
	b.Extra = pageWait
	return b
}

// newChromium lets complaints pass that start with one of the expected texts.
func newChromium(t *testing.T, expected ...string) context.Context {
	path := browserPath(t, "chromium")
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Headless, chromedp.WindowSize(1440, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, flag := range []string{
		"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.WSURLReadTimeout(patience))
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience) // one browser may serve many subtests
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, endTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if slices.ContainsFunc(expected, func(text string) bool { return strings.HasPrefix(fmt.Sprint(m), text) }) {
				continue
			}
			if m.IsException() || m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning {
				t.Errorf("the browser's console says: %v", m)
			}
		}
	})
	t.Cleanup(func() {
		endTab()
		endBrowser()
		cancel()
		watching.Wait()
	})
	return ctx
}

func (b tab) act(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

// leave runs steps that lead to another page, and waits for that page.
func (b tab) leave(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	check(b.t, err)
}

func (b tab) open(path string) {
	b.t.Helper()
	b.act(chromedp.Navigate(b.AdminURL() + path))
}

func (b tab) follow(selector string) {
	b.t.Helper()
	b.leave(chromedp.Click(chromedp.CSS(selector)))
}

func (b tab) holds(expression string) bool {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	check(b.t, err)
	return result
}

func (b tab) expect(expression string) {
	b.t.Helper()
	if !b.holds(expression) {
		where, _ := chromedp.Run(b.ctx, chromedp.Location())
		b.t.Fatalf("at %s this is false: %s", where, expression)
	}
}

// until moves the gateway's clock while it waits.
func (b tab) until(expression string) {
	b.t.Helper()
	b.Run(50*time.Millisecond, expression, func() bool {
		time.Sleep(20 * time.Millisecond)
		return b.holds(expression)
	})
}

func shows(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }

func TestBrowserRetriesAGroupAndWatchesItArrive(t *testing.T) {
	b := newTab(t)
	ids := b.deadLetters(3)
	b.open("/")
	b.act(chromedp.SendKeys(chromedp.CSS("[name=token]"), b.AdminToken()))
	b.follow("button")
	b.expect(shows("3 dead letters for app") + " && document.cookie === ''")
	b.follow(`.troubles [href="/dead"]`)
	b.expect(shows("HTTP 422 at app") + "&&" + shows("Safe to resend"))
	b.follow(".group .primary")
	b.expect(shows("3 deliveries"))

	release := make(chan struct{})
	b.app.Handle(func(http.ResponseWriter, gatewaytest.Received) {
		select {
		case <-release:
		case <-b.app.Ended:
		}
	})
	b.follow("#start")
	b.expect(shows("Running"))
	close(release)
	b.until(shows("Done") + " && delivered.textContent === '3' && !document.querySelector('#nav .tally')")
	for _, id := range ids {
		b.AwaitState(id, event.Delivered)
	}
	b.follow(`[action="/logout"] button`)
	b.open("/dead")
	b.expect(shows("Log in to Holdfast"))
}

func TestBrowserKeepsHostileTextAsText(t *testing.T) {
	b := newTab(t)
	hostile := func(place string) string {
		return `'"></pre></textarea></title><script>window.ran=1</script><img src=x class=injected onerror=window.ran=1>` + place
	}
	b.app.Handle(func(w http.ResponseWriter, _ gatewaytest.Received) {
		w.Header().Set("X-Note", hostile("reply-header"))
		w.WriteHeader(400)
		fmt.Fprint(w, hostile("reply"))
	})
	hook := b.Event("github", []byte(hostile("body")))
	hook.Headers.Set("Content-Type", "text/html")
	hook.Headers.Set("X-Note", hostile("header"))
	hook.Headers.Set("X-GitHub-Event", hostile("type"))
	hook.Headers.Set("X-GitHub-Delivery", hostile("id"))
	const inert = "!window.ran && !document.querySelector('.injected') && document.scripts.length === 1"

	b.open(b.loginLink())
	b.open("/requests")
	id := b.Post(hook)
	b.AwaitState(id, event.Dead)
	b.until(shows(hostile("type"))) // by the live tail
	b.expect(inert)
	trace := "/requests/" + id.Request.String()
	for path, places := range map[string][]string{
		trace: {"body", "header", "type", "id", "reply", "reply-header"}, "/dead": {"reply"}, "/deliveries": {"type"}, "/try": {"body"},
	} {
		b.open(path)
		for _, place := range places {
			b.expect(shows(hostile(place)) + "&&" + inert)
		}
	}

	for _, width := range []int64{1440, 390} {
		b.act(chromedp.EmulateViewport(width, 844))
		for _, path := range append(pages(), trace, "/confirm?kind=retry&state=dead") {
			b.open(path)
			b.expect(inert + " && document.documentElement.scrollWidth <= innerWidth")
			b.expect(`[...document.querySelectorAll("a, button, input:not([type=hidden]), select, textarea")]
				.every((e) => e.textContent.trim() || e.ariaLabel || e.labels?.length)`)
		}
	}
}

func TestBrowserTailFollowsAndRests(t *testing.T) {
	b := newTab(t)
	b.open(b.loginLink())
	b.open("/requests")
	_, err := b.Ops.Pause(t.Context(), "app")
	check(t, err)
	first := b.Send("github", "").Request.String()
	b.until("window." + first + "?.innerText.includes('paused')")
	_, err = b.Ops.Resume(t.Context(), "app")
	check(t, err)
	b.until("window." + first + ".innerText.includes('delivered') && rows.rows.length === 1")

	// Polls are counted as they start, and the waits between them are cut short.
	b.expect(`(window.polls = 0, window.rounds = 0, ((fetch, timeout) => {
		window.fetch = (...a) => (polls++, fetch(...a));
		window.setTimeout = (f) => (rounds++, timeout(f, 10));
	})(fetch, setTimeout), true)`)
	b.act(chromedp.Click(chromedp.CSS("#live")))
	b.expect("(polls = rounds = 0, live.textContent === 'Paused')")
	b.until("rounds > 5")
	b.expect("polls === 0")

	var last string
	for range 60 { // more than one poll brings
		last = b.Send("spare", "{}").Request.String()
	}
	b.expect(`Object.defineProperty(document, "hidden", { get: () => (window.resting = true), configurable: true })`)
	b.act(chromedp.Click(chromedp.CSS("#live")))
	b.until("window.resting")
	b.expect("polls === 0")
	b.expect(`delete document.hidden && document.dispatchEvent(new Event("visibilitychange"))`)
	b.until("rows.rows[0].id === '" + last + "' && rows.rows.length === 50")
	b.follow("#older")
	b.expect("rows.rows.length === 11")
}

func TestBrowserSearchGoesOnAndCopies(t *testing.T) {
	b := newTab(t)
	wanted := b.Send("spare", "needle").Request.String()
	for range 3 { // more than one slice of a search reads
		b.Send("spare", strings.Repeat("hay ", 8<<20))
	}
	b.get(b.loginLink())
	if first := b.get("/requests?contains=needle").says("Search further"); first.rows() != nil {
		t.Fatalf("the first slice found %v", first.rows())
	}
	b.open(b.loginLink())
	b.open("/requests?contains=needle")
	b.until("window." + wanted + "&&" + shows("no older matches"))

	b.follow(".lead a")
	b.expect("(navigator.clipboard.writeText = async (text) => (window.copied = text))")
	b.act(chromedp.Click(chromedp.CSS("[data-copy-from]")))
	b.until(`window.copied?.startsWith("curl") && copied.endsWith("--data-raw 'needle'")`)
}

func TestBrowserWithoutJavaScript(t *testing.T) {
	b := newTab(t)
	ids := b.deadLetters(2)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	check(t, err)
	b.open(b.loginLink())
	b.expect("!document.documentElement.classList.contains('script')")
	b.follow(`#nav [href="/requests"]`)
	b.follow(".lead a")
	b.expect(shows("Dead at app: 422"))
	b.open("/deliveries?state=dead")
	b.act(chromedp.Click(chromedp.CSS(`[value="` + ids[0].String() + `"]`)))
	b.follow(".selection [value=retry]")
	b.follow("#start")
	b.AwaitState(ids[0], event.Delivered)
	if state := b.Delivery(ids[1]).State; state != event.Dead {
		t.Errorf("the one that was not ticked is %s", state)
	}
}

func TestBrowserByKeyboard(t *testing.T) {
	b := newTab(t)
	id := b.deadLetters(1)[0]
	b.open(b.loginLink())
	b.act(chromedp.KeyEvent(kb.Tab))
	b.expect("document.activeElement.matches('.skip')")
	b.act(chromedp.KeyEvent("/"))
	b.expect("document.activeElement.id === 'find'")
	b.leave(chromedp.KeyEvent(kb.Backspace + id.String() + kb.Enter)) // chromedp types a key even when its default was prevented
	b.expect(shows("Timeline"))
	b.leave(chromedp.KeyEvent("gd"))
	for _, target := range []string{".group .primary", "#start"} {
		b.act(chromedp.KeyEvent(kb.Tab + kb.Enter)) // past the navigation
		for presses := 0; !b.holds("document.activeElement.matches('" + target + "')"); presses++ {
			if presses == 6 {
				t.Fatalf("%s is not within %d presses of Tab", target, presses)
			}
			b.act(chromedp.KeyEvent(kb.Tab))
			b.expect("getComputedStyle(document.activeElement).outlineStyle === 'solid'")
		}
		b.leave(chromedp.KeyEvent(kb.Enter))
	}
	b.AwaitState(id, event.Delivered)
}
