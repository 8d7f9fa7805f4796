package demo

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/valyala/fasthttp"
)

// incident is a time in which one of the made-up applications fails. Its times count from the demo's start.
type incident struct {
	path     string
	from, to time.Duration
	only     string // in the body
	status   int
	body     string
}

// outageEnds is how long a newcomer has to see a destination down before it comes back.
const outageEnds = 90 * time.Second

var incidents = [...]incident{
	{"/team-chat", -52 * time.Minute, -48 * time.Minute, "", 500, `{"ok":false,"error":"internal_error"}`},
	{"/deploys", -41 * time.Minute, -33 * time.Minute, "", 502, `{"message":"no healthy upstream"}`},
	{"/billing", -22 * time.Minute, -14 * time.Minute, `"invoice.`, 422,
		`{"error":"unknown column \"tax_rate\" in table \"invoices\"","release":"2.41.0"}`},
	{"/warehouse", -4 * time.Minute, outageEnds, "", 503, `{"message":"down for maintenance"}`},
}

// app plays every destination. Since its incidents end, its dead letters succeed when retried.
func (d *Demo) app(c *fasthttp.RequestCtx) {
	time.Sleep(time.Duration(2+rand.IntN(8)) * time.Millisecond)
	c.SetContentType("application/json")
	at := d.clock.Now().Sub(d.started)
	for _, i := range incidents {
		if string(c.Path()) == i.path && i.from <= at && at < i.to && bytes.Contains(c.PostBody(), []byte(i.only)) {
			c.SetStatusCode(i.status)
			c.SetBodyString(i.body)
			return
		}
	}
	c.SetBodyString(`{"ok":true}`)
}
