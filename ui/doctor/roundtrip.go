package doctor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"holdfast/internal/finding"
	"holdfast/scheduler/transport/dial"
)

// plainTries is enough for a load balancer to show more than one instance.
const plainTries = 6

// awkwardBody survives only where no one trims, decodes or re-encodes it.
func awkwardBody() []byte {
	return []byte(" {\t\"probe\" :  \"" + rand.Text() +
		"\",\r\n\"text\": \"\\u00e9\\/ é <&> %2f+ \xff\xc3\" , \"n\": 1.0e0 }\r\n\n ")
}

// plainBody survives all of that.
func plainBody() []byte { return []byte(`{"probe":"` + rand.Text() + `"}`) }

// fromHoldfast reports whether an answer has the form of ingest's answer to a POST to /healthz.
func (a answer) fromHoldfast() bool {
	sum, err := hex.DecodeString(a.body)
	return a.status == fasthttp.StatusOK && err == nil && len(sum) == sha256.Size
}

func (e *exam) askLocal(ctx context.Context, base string, body []byte) (answer, error) {
	u, err := url.Parse(base)
	if err != nil {
		return answer{}, err
	}
	return e.ask(ctx, route{u, u.Host}, body)
}

// judgeRoundTrip compares what came back for body by the public route with what this instance answers itself.
func (e *exam) judgeRoundTrip(ctx context.Context, r route, body []byte, got answer, err error) finding.Finding {
	if err != nil && lacksIPv6(r, err) {
		return finding.Unknown.Saying("this machine has no IPv6 to try it with").
			Advise("Try it from one that has, or remove the AAAA record if it leads nowhere.")
	}
	if err != nil && ctx.Err() != nil { // no time is left to ask this instance
		return noAnswer(ctx, r, err)
	}
	if e.IngestURL == "" {
		return finding.Unknown.Saying("the ingest listener's address is not known").Advise("Give listen a fixed port.")
	}
	own, ownErr := e.askLocal(ctx, e.IngestURL, body)
	switch running := ownErr == nil && own.fromHoldfast(); {
	case !running && got.fromHoldfast():
		return finding.Fail.Saying("another Holdfast answers, while this one is not running").
			Advise(pointHere, e.Config.Listen)
	case !running:
		return finding.Unknown.Saying("no server is running here for it to come back to").
			Advise("See the server finding.")
	case err != nil:
		return noAnswer(ctx, r, err)
	case got.fromHoldfast() && got.body == own.body:
		return finding.OK.Saying("came back to this instance with its body unchanged")
	case got.fromHoldfast():
		return e.mismatch(ctx, r)
	case got.status/100 == 4 && e.comesBack(ctx, r):
		return finding.Warn.Saying("something on the way answers %d to an unusual body, and passes a plain one",
			got.status).
			Advise("Turn off the firewall's or proxy's inspection of bodies for this host: " +
				"it may refuse a real event too.")
	}
	return e.intercepted(got)
}

const pointHere = "Point the DNS record, proxy or tunnel at this machine's listen address, %q."

// comesBack reports whether a plain body reaches this instance unchanged.
func (e *exam) comesBack(ctx context.Context, r route) bool {
	body := plainBody()
	got, _ := e.ask(ctx, r, body) // no answer is no match
	own, _ := e.askLocal(ctx, e.IngestURL, body)
	return got.fromHoldfast() && got.body == own.body
}

// mismatch tells a changed body from another instance, which look the same until the body is a plain one.
func (e *exam) mismatch(ctx context.Context, r route) finding.Finding {
	matches := 0
	for range plainTries {
		if e.comesBack(ctx, r) {
			matches++
		}
	}
	switch {
	case ctx.Err() != nil:
		return finding.Fail.Saying("came back changed or from another Holdfast, and time ran out before telling which").
			Advise("Allow more time with --timeout.")
	case matches == 0:
		return finding.Fail.Saying("another Holdfast answers, or something on the way rewrites even the plainest body").
			Advise(pointHere, e.Config.Listen)
	case matches == plainTries:
		return finding.Fail.Saying("came back to this instance with its body changed, so signatures will not verify").
			Advise("Have the proxy, tunnel or firewall pass bodies on byte for byte, without parsing, " +
				"trimming or re-encoding them.")
	}
	return finding.Warn.Saying("only %d of %d came back to this instance; the others went elsewhere", matches,
		plainTries).
		Advise("Behind a load balancer with several instances this is expected. " +
			"Otherwise, remove the other upstream from the proxy.")
}

func noAnswer(ctx context.Context, r route, err error) finding.Finding {
	switch {
	case errors.Is(err, errNotConnected):
		return finding.Fail.Saying("cannot connect to %s: %s", r.address, dial.Why(ctx, err)).
			Advise("Check the DNS record, the firewall, the port forward and that the proxy runs. " +
				"Some routers do not loop back to their own network: then try from outside.")
	case errors.Is(err, errHandshake):
		return finding.Fail.Saying("no TLS at %s: %s", r.address, dial.Why(ctx, err)).
			Advise("Serve TLS on that port, with a certificate for %s: under [tls], or in the proxy.", r.url.Hostname())
	}
	return finding.Fail.Saying("%s took the connection and did not answer: %s", r.address, dial.Why(ctx, err)).
		Advise("Check that the port leads to Holdfast or its proxy, and that public_url has the right scheme.")
}

// intercepted explains an answer that is not a Holdfast's.
func (e *exam) intercepted(got answer) finding.Finding {
	switch status := got.status; {
	case status/100 == 3:
		// A login page's query holds tokens.
		to, _, _ := strings.Cut(got.location, "?")
		return finding.Fail.Saying("is redirected (%d) to %.200s, and providers do not follow redirects", status, to).
			Advise("Use the final address, in public_url and at each provider, or remove the redirect or login page.")
	case status/100 == 5:
		return finding.Fail.Saying("a proxy answers %d, although Holdfast is running", status).
			Advise(pointHere+" Its log has the error.", e.Config.Listen)
	case status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden:
		return finding.Fail.Saying("a proxy or firewall answers %d", status).
			Advise("Turn off logins and bot challenges for this host. " +
				"If it admits only the providers' addresses, admit this machine's too.")
	}
	return finding.Fail.Saying("something other than Holdfast's probe answers, with %d", got.status).
		Advise("Have the proxy pass /healthz and the sources' paths to %q, less any path in public_url.",
			e.Config.Listen)
}
