package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"holdfast/internal/testkit/await"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

const (
	readersZone = "Europe/Berlin"
	patience    = 2 * time.Minute // for a browser to start, or to answer at all
	pageWait    = 20 * time.Second
)

func browserPath(t *testing.T, name string) string {
	if testing.Short() {
		t.Skip("a browser is slow")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs %s on the PATH", name)
		}
		t.Skipf("this test needs %s on the PATH", name)
	}
	return path
}

// driver is a browser in the readersZone, with a mouse and a keyboard.
type driver interface {
	open(url string) error
	evaluate(expression string) (string, error)
	pointAt(x, y int) error
	clickAt(x, y int) error
	write(text string) error
}

type chromium struct{ ctx context.Context }

func startChromium(t *testing.T) driver {
	ctx := newChromium(t, "error: Failed to load resource: the server responded with a status of 40") // a reader makes mistakes
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: readersZone})
	check(t, err)
	return chromium{ctx}
}

func (c chromium) open(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromium) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string]("String("+expression+")"))
}

func (c chromium) pointAt(x, y int) error {
	return chromedp.Do(c.ctx, chromedp.MouseEvent("mouseMoved", float64(x), float64(y)))
}

func (c chromium) clickAt(x, y int) error {
	if err := c.pointAt(x, y); err != nil {
		return err
	}
	return chromedp.Do(c.ctx, chromedp.MouseClickXY(float64(x), float64(y)))
}

func (c chromium) write(text string) error { return chromedp.Do(c.ctx, chromedp.KeyEvent(text)) }

// reader is someone who is logged in to a site of their own.
type reader struct {
	*site
	browser driver
}

func newReader(t *testing.T, browser driver) reader {
	r := reader{newSite(t), browser}
	t.Cleanup(func() { check(t, browser.open("about:blank")) }) // before the site goes
	check(t, browser.pointAt(5, 5))
	r.open(r.loginLink())
	r.until(shows("Times in " + readersZone))
	return r
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (r reader) open(path string) {
	r.t.Helper()
	check(r.t, r.browser.open(r.AdminURL()+path))
}

func (r reader) value(expression string) string {
	r.t.Helper()
	value, err := r.browser.evaluate(expression)
	check(r.t, err)
	return value
}

func (r reader) expect(expression string) {
	r.t.Helper()
	if r.value("!!("+expression+")") != "true" {
		r.t.Fatalf("this is false: %s\n%s", expression, r.value("location + document.body.innerText"))
	}
}

// until takes an error for a page that is on its way.
func (r reader) until(expression string) {
	r.t.Helper()
	for w := (await.Wait{Extra: pageWait, Every: 25 * time.Millisecond}); w.Pause(); {
		if value, _ := r.browser.evaluate("!!(" + expression + ")"); value == "true" {
			return
		}
	}
	r.expect(expression)
}

func (r reader) middleOf(selector string) (x, y int) {
	r.t.Helper()
	_, err := fmt.Sscan(r.value(`((e) => {
		e.scrollIntoView({ block: "nearest" });
		const box = e.getClientRects()[0];
		return Math.round(box.x + box.width / 2) + " " + Math.round(box.y + box.height / 2);
	})(`+element(selector)+`)`), &x, &y)
	check(r.t, err)
	return x, y
}

func (r reader) click(selector string) {
	r.t.Helper()
	check(r.t, r.browser.clickAt(r.middleOf(selector)))
}

func (r reader) fill(selector, text string) {
	r.t.Helper()
	r.value(element(selector) + ".select()")
	r.value(element(selector) + ".focus()")
	check(r.t, r.browser.write(text))
}

// leave waits for the page that an action leads to.
func (r reader) leave(action func()) {
	r.t.Helper()
	r.value("document.left = true")
	action()
	r.until("!document.left && document.readyState === 'complete' && document.querySelector('.script')")
}

func (r reader) follow(selector string) {
	r.t.Helper()
	r.leave(func() { r.click(selector) })
}

func (r reader) back() {
	r.t.Helper()
	r.leave(func() { r.value("setTimeout(() => history.back())") })
}

func (r reader) reload() {
	r.t.Helper()
	r.leave(func() { r.value("setTimeout(() => location.reload())") })
}

// poll fetches as a live page does. Chromium then does not keep the page in memory: on Back it loads it, and refills its fields.
func (r reader) poll() {
	r.value("fetch('/jobs').then((answer) => answer.text()).then(() => (document.polled = true))")
	r.until("document.polled")
}

// hurry cuts short the waits between a page's updates, but for the one that has begun.
func (r reader) hurry() {
	r.value("((timeout) => (window.setTimeout = (f) => timeout(f, 50)))(window.setTimeout.bind(window))")
}
