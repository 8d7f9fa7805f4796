package gateway_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/scheduler/transport"
)

// The secrets are rotated before the evidence is read, so only masking before the store can hide them.
func TestEchoedSecretsAreNotStored(t *testing.T) {
	const key, shared, pin = "Zq8/w&Xv41jKp0mB7", "signing-9fK2mQ7xW4", "k9x2"
	padding := strings.Repeat(".", transport.MaxResponseBody-4)
	compressed := func(with func(dst, src []byte) []byte) string { return string(with(nil, []byte("bad "+key))) }
	app := gatewaytest.NewApp(t)
	pipeline := func(suffix string) string {
		return fmt.Sprintf(`sources.src = { provider = "github", secret = %q }
destinations.app = { url = %q, headers = { X-Api-Key = %q, X-Pin-Token = %q } }
connections.conn = { source = "src", destination = "app" }`, shared+suffix, app.URL, suffix+key[len(suffix)*4:], pin+suffix)
	}
	g := gatewaytest.Start(t, pipeline(""))
	want := map[event.DeliveryID]string{}
	for _, c := range []struct{ coding, answer, kept string }{
		{"", "bad " + strings.ToLower(url.QueryEscape(key)), "bad [masked]"},
		{"", "bad " + hex.EncodeToString([]byte(key)), "bad [masked]"},
		{"", "SECRET = '" + shared + "'", "SECRET = '[masked]'"},
		{"", "wrong pin: " + pin, "wrong pin: [masked]"},
		{"", padding + key, padding + "[mas"},
		{"gzip", compressed(fasthttp.AppendGzipBytes), "bad [masked]"},
		{"br", compressed(fasthttp.AppendBrotliBytes), "bad [masked]"},
		{"gzip", "not compressed: " + key, "not compressed: [masked]"},
	} {
		app.Handle(func(w http.ResponseWriter, _ gatewaytest.Received) {
			w.Header().Set("Content-Encoding", c.coding)
			w.Header().Set("X-Debug", hex.EncodeToString([]byte(shared)))
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, c.answer)
		})
		want[g.AwaitAttempt(g.Send("src", ""), 1).ID] = c.kept
	}
	g.Reconfigure(pipeline("next"))
	for id, kept := range want {
		delivery, err := g.Ops.Delivery(t.Context(), id.String())
		gatewaytest.Check(t, err)
		attempt := delivery.Attempts[0]
		if string(attempt.Body) != kept || !strings.Contains(fmt.Sprint(attempt.Headers), "{X-Debug [masked]}") {
			t.Errorf("kept %q with %v, want %q", attempt.Body, attempt.Headers, kept)
		}
	}
}

func TestSecretsEchoedInAnyHeaderAreNotStored(t *testing.T) {
	const key, shared, pin = "Zq8kP3xWm7Lr9TbYc4Vn", "signing-9fK2mQ7xW4", "1800"
	const date = "Mon, 02 Jan 1800 15:04:05 GMT"
	app := gatewaytest.NewApp(t)
	g := gatewaytest.Start(t, fmt.Sprintf(`sources.src = { provider = "github", secret = %q }
destinations.app = { url = %q, breaker = false, headers = { X-Api-Key = %q, X-Pin-Token = %q } }
connections.conn = { source = "src", destination = "app" }`, shared, app.URL, key, pin))
	for _, c := range []struct{ name, value, kept string }{
		{"Content-Type", "text/plain; key=" + key, "{Content-Type text/plain; key=[masked]}"},
		{"Date", shared, "{Date [masked]}"},
		{"Date", date, "{Date " + date + "}"},
		{"Retry-After", key, "{Retry-After [masked]}"},
		{"X-Bad-" + key, "1", "{X-Bad-[masked] 1}"},
		{"X-Bad-" + shared, "1", "{X-Bad-[masked] 1}"},
		{"Retry-After", pin, "{Retry-After [masked]}"},
	} {
		app.Handle(func(w http.ResponseWriter, _ gatewaytest.Received) {
			w.Header().Set(c.name, c.value)
			w.WriteHeader(http.StatusInternalServerError)
		})
		stored := g.AwaitAttempt(g.Send("src", ""), 1).Last
		if !strings.Contains(fmt.Sprint(stored.Headers), c.kept) {
			t.Errorf("kept %v, want %s", stored.Headers, c.kept)
		}
		if stored.RetryAfter != (c.value == pin) {
			t.Errorf("after %s: %s, obeying Retry-After is %v", c.name, c.value, stored.RetryAfter)
		}
	}
}
