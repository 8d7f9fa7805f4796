package rabbitmq

import (
	"cmp"
	"errors"
	"net/url"

	"holdfast/internal/config"
	"holdfast/scheduler/transport/broker"
)

// Kind is the destination with an amqp:// or amqps:// URL.
var Kind = config.Kind{
	Name: "an amqp:// or amqps:// URL",
	Schemes: []config.Scheme{
		{Name: "amqp", Port: "5672", PublicPath: true, Check: checkRoute},
		{Name: "amqps", Port: "5671", PublicPath: true, Check: checkRoute, TLS: config.TLSAlways},
	},
	Keys: keys{},
}

type keys struct{}

func (keys) Read(t *config.Table) config.Settings {
	return broker.Settings{Server: t.Server, Protocol: protocol{t.Destination.Name}}
}

// route is where a URL publishes.
type route struct {
	virtualHost string
	exchange    string // "" is the default one, where key names a queue
	key         string
}

func routeOf(e config.Endpoint) route {
	query := e.URL.Query()
	return route{cmp.Or(e.Target(), "/"), query.Get("exchange"), cmp.Or(query.Get("queue"), query.Get("routing_key"))}
}

func checkRoute(e config.Endpoint) error {
	query, err := url.ParseQuery(e.URL.RawQuery)
	if err != nil {
		return errors.New("the URL's query is not valid; percent-encode any of % ; & in a name")
	}
	for key, values := range query {
		if key != "queue" && key != "exchange" && key != "routing_key" {
			return errors.New("the URL's query takes only queue, exchange and routing_key")
		}
		if len(values) > 1 {
			return errors.New("the URL gives " + key + " twice")
		}
	}
	switch r := routeOf(e); {
	case query.Has("queue") && len(query) > 1:
		return errors.New("the URL takes either queue, or exchange and routing_key, but not both")
	case query.Get("queue") == "" && r.exchange == "":
		return errors.New("the URL needs ?queue=NAME or ?exchange=NAME&routing_key=KEY; its path is the virtual host")
	case max(len(r.virtualHost), len(r.exchange), len(r.key)) > maxShortString:
		return errors.New("a virtual host, queue, exchange or routing key can have at most 255 bytes")
	}
	return nil
}
