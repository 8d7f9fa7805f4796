package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"holdfast/internal/event"
	"holdfast/internal/testkit/gatewaytest"
	"holdfast/internal/wire"
)

func TestExpressionsFailOnAnEventThatCannotBeRead(t *testing.T) {
	for _, c := range []struct {
		setting, expression, place string
		absent, unreadable         event.DeliveryState
	}{
		{"filter", `.event_type == "paid"`, "body", event.Filtered, event.Dead},
		{"filter", `.event_id != null`, "body", event.Filtered, event.Dead},
		{"order_by", `.event_id`, "body", event.Delivered, event.Dead},
		{"transform", `{t: .event_type}`, "body", event.Delivered, event.Dead},
		{"filter", `.source == "src"`, "body", event.Delivered, event.Delivered},
		{"filter", `.event_type == "paid"`, "header", event.Filtered, event.Filtered},
	} {
		t.Run(c.setting+" "+c.expression+" "+c.place, func(t *testing.T) {
			g := gatewaytest.Start(t, fmt.Sprintf(`
sources.src = {provider = 'token', secret = 'source-secret', event_id = '%[1]s:id', event_type = '%[1]s:type'}
destinations.app = {url = '%s'}
connections.conn = {source = 'src', destination = 'app', %s = '%s'}
`, c.place, gatewaytest.NewApp(t).URL, c.setting, c.expression))
			send := func(body, header, value string, want event.DeliveryState) {
				t.Helper()
				r := g.Event("src", []byte(`{}`))
				r.Body = []byte(body)
				r.Headers.Set(header, value)
				r.Headers.Set("type", "")
				id := g.Post(r)
				g.Await("its end", func() bool { return g.Delivery(id).State != event.Pending })
				d := g.Delivery(id)
				if d.State != want || want == event.Dead && (d.Cause != c.setting+" failed" || !strings.Contains(d.Detail, "cannot be read: ")) {
					t.Errorf("%.40q under %s is %s (%s: %s), want %s", body, value, d.State, d.Cause, d.Detail, want)
				}
				tried, err := g.Ops.Try(t.Context(), wire.Try{Connection: "conn", RequestID: id.Request.String()})
				if check(t, err); (tried.RuleState == wire.Dead) != (want == event.Dead) {
					t.Errorf("try says %+v of %.40q", tried, body)
				}
			}
			const paid, json = `{"id":1,"type":"paid"}`, "application/json"
			send(`{"other":1}`, "Content-Type", json, c.absent)
			send(``, "Content-Type", json, c.absent)
			send(`{"pad":"`+strings.Repeat("x", 1<<20)+`",}`, "Content-Type", json, c.unreadable)
			send(`{"id":1,"type":"paid",}`, "Content-Type", json, c.unreadable)
			send("\x1f\x8b\x08\x00", "Content-Type", json, c.unreadable)
			send(paid, "Content-Encoding", "unheard-of", c.unreadable)
		})
	}
}
