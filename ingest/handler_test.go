package ingest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

func TestAnswers(t *testing.T) {
	g := start(t, githubSource+"max_body = '1KB'\n")
	big := strings.Repeat("x", 1001)
	for _, c := range []struct {
		name, request string
		status        int
		outcome       Outcome
		reason        Reason
		kept          string // "", "note" or "all"
	}{
		{"new", signedEvent(secret, "1", "{}"), 200, Accepted, "", "all"},
		{"seen", signedEvent(secret, "1", "{}"), 200, Duplicate, "", "all"},
		{"no ID", signedEvent(secret, "", "{}"), 200, Accepted, "", "all"},
		{"no ID again", signedEvent(secret, "", "{}"), 200, Accepted, "", "all"},
		{"wrong signature", signedEvent("wrong", "2", "{}"), 401, Rejected, provider.SignatureMismatch, "all"},
		{"the ID that it carried", signedEvent(secret, "2", "{}"), 200, Accepted, "", "all"},
		{"no signature", post("/in/github", "{}"), 401, Rejected, provider.SignatureMissing, "all"},
		{"trailing slash", post("/in/github/", "{}", signature(secret, "{}")), 200, Accepted, "", "all"},
		{"whole URL", post("http://hooks.test/in/github?a", "{}", signature(secret, "{}")), 200, Accepted, "", "all"},
		{"at the limit", signedEvent(secret, "3", big[1:]), 200, Accepted, "", "all"},
		{"unknown source", post("/in/other", "{}"), 404, UnknownSource, UnknownPath, ""},
		{"alert source", post("/in/holdfast", "{}"), 404, UnknownSource, UnknownPath, ""},
		{"root", post("/", "{}"), 404, UnknownSource, UnknownPath, ""},
		{"path that needs cleaning", post("//in/x/../github", big), 404, UnknownSource, UnknownPath, ""},
		{"no pull destinations", post("/pull/home", "{}"), 404, UnknownSource, UnknownPath, ""},
		{"GET", head("GET", "/in/github"), 405, Rejected, MethodNotAllowed, "note"},
		{"long headers", signedEvent(secret, "4", "{}", "X-Long: "+strings.Repeat("x", maxHead)), 431, Rejected, HeadersTooLarge, "note"},
		{"long body", signedEvent(secret, "4", big), 413, Rejected, BodyTooLarge, "note"},
		{"long body, only declared", head("POST", "/in/github", length(1<<30)), 413, Rejected, BodyTooLarge, "note"},
		{"long body, expected", head("POST", "/in/github", length(1001), "Expect: 100-continue"), 413, Rejected, BodyTooLarge, "note"},
		{"long body, chunked", head("POST", "/in/github", isChunked) + "3e9\r\n" + big + "\r\n", 413, Rejected, BodyTooLarge, "note"},
		{"expected nowhere", head("POST", "/in/other", isChunked, "Expect: 100-continue"), 404, UnknownSource, UnknownPath, ""},
		{"not HTTP", "hello there\r\n\r\n", 400, UnknownSource, Malformed, ""},
		{"two lengths", post("/in/github", "{}", length(2)), 400, Rejected, Malformed, "note"},
		{"NUL in a header", signedEvent(secret, "5", "{}", "X-Odd: a\x00b"), 400, Rejected, Malformed, "note"},
	} {
		answer := g.do(c.request)
		report := g.lastReport()
		equal(t, c.name+": status", answer.status, c.status)
		equal(t, c.name+": outcome", report.Outcome, c.outcome)
		equal(t, c.name+": reason", report.Reason, c.reason)
		equal(t, c.name+": source known", report.Source == "github", c.outcome != UnknownSource)
		if c.kept == "" {
			equal(t, c.name+": ID", answer.header.Get(webhook.RequestIDHeader), "")
			continue
		}
		r := g.stored(answer)
		equal(t, c.name+": state", outcomeOf(r.State), c.outcome)
		equal(t, c.name+": stored reason", Reason(r.Reason), c.reason)
		equal(t, c.name+": body dropped", r.BodyDropped, c.kept == "note")
		equal(t, c.name+": sender", r.Sender, "127.0.0.1")
	}
	equal(t, "Allow", g.do(head("GET", "/in/github")).header.Get("Allow"), "POST")
	equal(t, "two kinds of 401", g.do(signedEvent("wrong", "", "{}")).body, g.do(post("/in/github", "{}")).body)
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return string(b)
}

func TestBodiesAreStoredByteForByte(t *testing.T) {
	g := start(t, githubSource)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write([]byte(`{"a":1}`)))
	equal(t, "gzip", w.Close(), nil)

	c := g.dial()
	for _, body := range []struct{ text, header string }{
		{" {\r\n\t\"a\" :1.0 }\r\n\r\n", "Content-Type: application/json"},
		{"b=%7e+1&a=2&a", "Content-Type: application/x-www-form-urlencoded"},
		{"junk\r\n--b\r\ncontent-disposition: form-data; name=a\r\n\r\n1\r\n--b--", "Content-Type: multipart/form-data; boundary=b"},
		{"no parts", "Content-Type: multipart/form-data; boundary=b"},
		{zipped.String(), "Content-Encoding: gzip"},
		{"\xff\xfe\x00\xc3", "A: b"},
		{"", "A: b"},
		{"x", "A: b"},
		{noise(firstPiece), "A: b"},
		{noise(smallBody), "A: b"},
		{noise(smallBody + 1), "A: b"},
		{noise(25_000_000), "A: b"},
	} {
		signed := signature(secret, body.text)
		for _, request := range []string{
			post("/in/github", body.text, signed, body.header),
			head("POST", "/in/github", signed, body.header, isChunked) + chunks(body.text, 1+len(body.text)/7),
		} {
			answer := c.send(request).reply()
			equal(t, "status", answer.status, 200)
			equal(t, fmt.Sprint("body of ", len(body.text)), string(g.stored(answer).Body), body.text)
		}
	}
	g.budgetIsFree()
}

func TestHeadIsStoredAsSent(t *testing.T) {
	g := start(t, githubSource)
	signed := signature(secret, "")
	// The longer heads overflow the usual buffer.
	for _, size := range []int{1, usualHead - 300, usualHead, maxHead - 300} {
		long := strings.Repeat("x", size)
		c := g.dial()
		equal(t, "an earlier request", c.send(signedEvent(secret, "", "{}")).reply().status, 200)
		r := g.stored(c.send(head("POST", "/in/github?b=%2f+&a&b=?", "x-LOWER: 1", "Cookie: a=1", "User-Agent: one", "X-Lower:\t2 ",
			"Cookie: b=2", "User-Agent: two", "Empty:", "Folded: a\r\n \tb\r\n c", "Bytes: caf\xe9", "Long: "+long, signed)).reply())
		equal(t, "request line", r.Method+" "+r.Path+" "+r.Query, "POST /in/github b=%2f+&a&b=?")
		var lines []string
		for _, h := range r.Headers {
			lines = append(lines, h.Name+": "+h.Value)
		}
		equal(t, "headers", strings.Join(lines, "|"),
			"Host: hooks.test|x-LOWER: 1|Cookie: a=1|User-Agent: one|X-Lower: 2|Cookie: b=2|User-Agent: two|Empty: |Folded: a b c|Bytes: caf\xe9|Long: "+long+"|"+signed)
	}
}

func TestTruncatedRequestIsNeverStored(t *testing.T) {
	g := start(t, "[sources.open]\nprovider = 'none'\n")
	cut := func(request string) {
		c := g.dial().send(request)
		defer c.Close()
		equal(t, "CloseWrite", c.CloseWrite(), nil)
		if status := c.reply().status; status == 200 {
			t.Errorf("%d for %.100q", status, request)
		}
	}
	for _, request := range []string{post("/in/open", "abcdef"), head("POST", "/in/open", isChunked) + chunks("abcdef", 3)} {
		for n := range len(request) {
			cut(request[:n])
		}
	}
	for _, n := range []int{firstPiece, 2*smallBody - 1} {
		cut(head("POST", "/in/open", length(2*smallBody)) + noise(n))
	}
	equal(t, "names in the store", len(g.store.Totals().Sources)+len(g.store.Totals().Destinations), 0)
	g.budgetIsFree()
}

func TestRefusalReachesASenderThatIsStillUploading(t *testing.T) {
	g := start(t, githubSource+"max_body = '1MB'\n")
	body := noise(20 << 20)
	for _, request := range []string{post("/in/github", body), head("POST", "/in/github", isChunked) + chunks(body, 1<<16)} {
		c := g.dial()
		_, err := c.Write([]byte(request))
		equal(t, "upload", err, nil)
		answer := c.reply()
		equal(t, "status", answer.status, 413)
		equal(t, "closes", answer.closes, true)
	}
}

func TestUnreadBodyIsNotTakenForARequest(t *testing.T) {
	g := start(t, githubSource)
	c := g.dial().send(post("/in/other", signedEvent(secret, "1", "{}")))
	equal(t, "first answer", c.reply().status, 404)
	equal(t, "second answer", c.reply().status, 0)
	equal(t, "accepted", g.store.SourceTotals("github").Accepted, 0)
}

func TestContinueAndPipelining(t *testing.T) {
	g := start(t, githubSource)
	c := g.dial().send(head("POST", "/in/github", signature(secret, "{}"), length(2), "Expect: 100-continue"))
	equal(t, "interim", c.reply().status, 100)
	equal(t, "final", c.send("{}").reply().status, 200)
	c.send(signedEvent(secret, "1", "one") + signedEvent(secret, "2", "two"))
	equal(t, "first", string(g.stored(c.reply()).Body), "one")
	equal(t, "second", string(g.stored(c.reply()).Body), "two")
}

func TestHandshakesAndCustomResponse(t *testing.T) {
	g := start(t, `
[sources.slack]
provider = 'slack'
secret = '`+secret+`'
response = { status = 202, body = 'thanks' }
[sources.meta]
provider = 'meta'
secret = 'app-secret'
verify_token = '`+secret+`'
[sources.shop]
provider = 'woocommerce'
secret = 's'
`)
	slack := func(key, body string) reply {
		now := fmt.Sprint(g.time.Now().Unix())
		return g.do(post("/in/slack", body, "X-Slack-Request-Timestamp: "+now, "X-Slack-Signature: v0="+mac(key, "v0:"+now+":"+body)))
	}
	const challenge = `{"type":"url_verification","challenge":"abc123"}`
	answer := slack(secret, challenge)
	equal(t, "challenge answered", answer.status == 200 && strings.Contains(answer.body, "abc123"), true)
	equal(t, "state", g.stored(answer).State, event.Handshake)
	equal(t, "needs a route", g.stored(answer).NeedsRoute, false)
	equal(t, "forged challenge", slack("wrong", challenge).status, 401)
	for range 2 {
		answer = slack(secret, `{"type":"event_callback","event_id":"1"}`)
		equal(t, "custom answer", fmt.Sprint(answer.status, answer.body), "202thanks")
	}

	answer = g.do(head("GET", "/in/meta?hub.mode=subscribe&hub.challenge=42&hub.verify_token="+secret))
	equal(t, "subscription", answer.body, "42")
	equal(t, "its query", g.stored(answer).Query, "hub.mode=subscribe&hub.challenge=42")

	answer = g.do(post("/in/shop", "webhook_id=7", "Content-Type: application/x-www-form-urlencoded"))
	equal(t, "unsigned ping", answer.status, 200)
	equal(t, "its ID", answer.header.Get(webhook.RequestIDHeader), "")
}

func TestRoutes(t *testing.T) {
	g := start(t, githubSource+tokenSource+`
[destinations.app]
url = 'http://127.0.0.1:1/'
[connections.all]
source = 'github'
destination = 'app'
[connections.releases]
source = 'github'
destination = 'app'
events = ['release*']
`)
	for _, eventType := range []string{"push", "released"} {
		r := g.stored(g.do(post("/in/github", "{}", signature(secret, "{}"), "X-GitHub-Event: "+eventType)))
		want := []event.Route{{Connection: "all", Destination: "app"}, {Connection: "releases", Destination: "app", Filtered: eventType == "push"}}
		if !slices.Equal(r.Routes, want) || r.NeedsRoute {
			t.Errorf("%s has routes %v, NeedsRoute %v", eventType, r.Routes, r.NeedsRoute)
		}
	}
	equal(t, "NeedsRoute", g.stored(g.do(post("/in/token?token="+secret, "{}"))).NeedsRoute, true)
}

func TestAllowFrom(t *testing.T) {
	const allowed = githubSource + "allow_from = ['192.0.2.0/24', '2001:db8::/32']\n"
	g := start(t, allowed)
	equal(t, "header from a stranger", g.do(signedEvent(secret, "", "{}", "X-Forwarded-For: 192.0.2.1")).status, 403)

	g.configure("trusted_proxies = ['127.0.0.1', '10.0.0.0/8']\n" + allowed)
	for _, c := range []struct {
		forwarded, sender string
		status            int
	}{
		{"192.0.2.1", "192.0.2.1", 200},
		{"198.51.100.1, 192.0.2.1,10.0.0.1,", "192.0.2.1", 200},
		{"192.0.2.1, 198.51.100.1", "198.51.100.1", 403},
		{"192.0.2.1\r\nx-forwarded-for: 198.51.100.1", "198.51.100.1", 403},
		{"192.0.2.1\r\nx-forwarded-for: 10.0.0.1", "192.0.2.1", 200},
		{"192.0.2.1, junk", "unknown", 403},
		{"192.0.2.1:4711", "192.0.2.1", 200},
		{"::ffff:192.0.2.1", "192.0.2.1", 200},
		{"[2001:db8::1]:80", "2001:db8::1", 200},
		{"", "127.0.0.1", 403},
	} {
		answer := g.do(signedEvent(secret, "", "{}", "X-Forwarded-For: "+c.forwarded))
		equal(t, c.forwarded, answer.status, c.status)
		equal(t, c.forwarded, g.stored(answer).Sender, c.sender)
	}
}

func TestHealthAndProbe(t *testing.T) {
	g, other := start(t, githubSource), start(t, githubSource)
	equal(t, "healthy", g.do(head("GET", "/healthz")).status, 200)
	answer := g.do(post("/healthz", "probe \n")).body
	equal(t, "probe", answer, g.proveIdentity([]byte("probe \n")))
	equal(t, "changed probe matches", answer == g.proveIdentity([]byte("probe")), false)
	equal(t, "another instance matches", answer == other.proveIdentity([]byte("probe \n")), false)
	equal(t, "large probe", g.do(post("/healthz", noise(maxHealthBody+1))).status, 413)

	g.store.StopIntake(fmt.Errorf("the disk is full"))
	equal(t, "unhealthy", g.do(head("GET", "/healthz")).status, 503)
	equal(t, "event", g.do(signedEvent(secret, "1", "{}")).status, 503)
	g.store.StopIntake(nil)
	equal(t, "its retry", g.stored(g.do(signedEvent(secret, "1", "{}"))).State, event.Accepted)
}

func withPull(handler func(ctx *fasthttp.RequestCtx, rest string)) func(*Options) {
	return func(o *Options) {
		o.Pull = func(destination string) func(*fasthttp.RequestCtx, string) {
			if destination != "home" {
				return nil
			}
			return handler
		}
	}
}

func TestPullHandlerAndItsPanic(t *testing.T) {
	g := start(t, githubSource, withPull(func(ctx *fasthttp.RequestCtx, rest string) {
		fmt.Fprintf(ctx, "%s:%s", rest, ctx.PostBody())
		if rest == "panic" {
			panic(secret)
		}
	}))
	c := g.dial()
	equal(t, "with a rest", c.send(post("/pull/home/ack/1?x", "body")).reply().body, "ack/1:body")
	equal(t, "without", c.send(head("GET", "/pull/home")).reply().body, ":")
	equal(t, "unknown", c.send(head("GET", "/pull/away")).reply().status, 404)
	equal(t, "large", g.do(post("/pull/home", noise(maxPullBody+1))).status, 413)
	equal(t, "panic", c.send(head("GET", "/pull/home/panic")).reply().status, 500)
	equal(t, "afterwards", g.do(signedEvent(secret, "", "{}")).status, 200)
	equal(t, "logged", strings.Contains(g.logText(), "panic: string"), true)
	equal(t, "its value logged", strings.Contains(g.logText(), secret), false)
}

func TestCredentialsAreNeverKept(t *testing.T) {
	g := start(t, tokenSource+"max_body = '1KB'\n")
	const target, header = "/in/token?a=1&token=" + secret, "X-Token: " + secret
	long := strings.Repeat("x", maxHead)
	for status, request := range map[int]string{
		200: post(target, "{}", header),
		401: post(target+"-wrong", "{}", header+"-wrong"),
		405: head("OPTIONS", target, header),
		413: post(target, long, header),
		431: post(target, "{}", header, "X-Token: "+secret+long),
	} {
		answer := g.do(request)
		r := g.stored(answer)
		equal(t, "status", answer.status, status)
		equal(t, fmt.Sprint(status, ": query"), r.Query, "a=1")
		equal(t, fmt.Sprint(status, ": holds the secret"), strings.Contains(fmt.Sprintf("%+v", *r), secret), false)
		equal(t, fmt.Sprint(status, ": removed"), r.CredentialRemoved, true)
		equal(t, fmt.Sprint(status, ": has its hash"), r.Credential == provider.Fingerprint(g.store.HashKey(), secret), status > 401)
	}
	equal(t, "cut query", g.stored(g.do(post(target+long, "{}"))).Query, "")
	equal(t, "log holds the secret", strings.Contains(g.logText(), secret), false)
}

func TestLogIsQuiet(t *testing.T) {
	g := start(t, githubSource)
	c := g.dial()
	c.send(signedEvent(secret, "", "{}")).reply()
	equal(t, "log of an accepted request", g.logText(), "")
	for range 50 {
		c.send(signedEvent("wrong", "", "{}")).reply()
	}
	g.time.Advance(time.Minute)
	c.send(signedEvent("wrong", "", "{}")).reply()
	equal(t, "lines", strings.Count(g.logText(), "\n"), 6)
	equal(t, "counts the rest", strings.Contains(g.logText(), "not_logged=45"), true)
}
