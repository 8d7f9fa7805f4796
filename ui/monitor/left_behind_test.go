package monitor_test

import (
	"fmt"
	"testing"
	"time"
)

func TestEventsLeftByTheirConnectionAreNoAlerts(t *testing.T) {
	const ends = "sources.src = {provider = 'github', secret = 's'}\n" +
		"destinations.other.url = '%s'\ndestinations.app = %s\n"
	const joined = "connections.conn = {source = 'src', destination = '%s'}\n"
	for name, c := range map[string]struct {
		pull        bool
		connections string
		want        []string
	}{
		"removed":           {false, "", []string{"delivery.held app", "destination.failing app"}},
		"alerts remain":     {false, alertsTo("app"), []string{"delivery.held app", "destination.failing app"}},
		"pointed elsewhere": {false, fmt.Sprintf(joined, "other"), []string{"destination.failing app"}},
		"pull, removed":     {true, "", []string{"delivery.held app"}},
		"pull, elsewhere":   {true, fmt.Sprintf(joined, "other"), []string{"destination.down app"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "", "")
			r.app.Answer(503)
			app := fmt.Sprintf("{url = '%s', retry.schedule = ['1h']}", r.app.URL)
			if c.pull {
				app = "{pull = true, token = 'a-long-enough-token-for-the-consumer'}"
			}
			text := fmt.Sprintf(ends, r.app.URL, app)
			r.Reconfigure(text + fmt.Sprintf(joined, "app"))
			if id := r.Send("src", ""); !c.pull {
				r.AwaitAttempt(id, 1)
			}
			r.after(8 * time.Second)
			r.Reconfigure(text + c.connections)
			r.Await("the hold", func() bool {
				status := r.status()
				return status.Troubled("delivery.held", "app") == (c.want[0] == "delivery.held app")
			})
			r.troubled(c.want...)
			r.after(0)
			r.troubled(c.want...)
		})
	}
}
