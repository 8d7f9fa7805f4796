package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"unicode"
)

const (
	maxTopicLength = 249
	maxAMQPName    = 255 // in bytes
	// maxSubjectLength leaves room for a reply subject in the 4 KiB of a NATS control line.
	maxSubjectLength = 1024
)

// Target is what a broker's URL names with its path: a subject, topic or virtual host.
func (e Endpoint) Target() string { return strings.TrimPrefix(e.URL.Path, "/") }

// AMQPRoute is where an amqp:// or amqps:// URL publishes.
type AMQPRoute struct {
	VirtualHost string
	Exchange    string // "" is the default one, where Key names a queue
	Key         string
}

// AMQPRoute reads the URL's path and query. Its errors repeat nothing of either.
func (e Endpoint) AMQPRoute() (AMQPRoute, error) {
	query, err := url.ParseQuery(e.URL.RawQuery)
	if err != nil {
		return AMQPRoute{}, errors.New("the URL's query is not valid; percent-encode any of % ; & in a name")
	}
	for key, values := range query {
		if key != "queue" && key != "exchange" && key != "routing_key" {
			return AMQPRoute{}, errors.New("the URL's query takes only queue, exchange and routing_key")
		}
		if len(values) > 1 {
			return AMQPRoute{}, errors.New("the URL gives " + key + " twice")
		}
	}
	route := AMQPRoute{cmp.Or(e.Target(), "/"), query.Get("exchange"), cmp.Or(query.Get("queue"), query.Get("routing_key"))}
	switch {
	case query.Has("queue") && len(query) > 1:
		err = errors.New("the URL takes either queue, or exchange and routing_key, but not both")
	case query.Get("queue") == "" && route.Exchange == "":
		err = errors.New("the URL needs ?queue=NAME or ?exchange=NAME&routing_key=KEY; its path is the virtual host")
	case max(len(route.VirtualHost), len(route.Exchange), len(route.Key)) > maxAMQPName:
		err = errors.New("a virtual host, queue, exchange or routing key can have at most 255 bytes")
	}
	return route, err
}

// checkSubjectOrTopic is for nats:// and kafka:// URLs.
func (l *loader) checkSubjectOrTopic(at place, e Endpoint) {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	switch name, scheme := e.Target(), e.URL.Scheme; {
	case name == "":
		l.fail(at, "the URL needs a path, as in nats://host:4222/subject or kafka://host:9092/topic")
	case e.URL.RawQuery != "":
		l.fail(at, "a %s:// URL takes no query; options such as tls are keys of their own", scheme)
	case scheme == "kafka" && (!madeOf(name, nameCharacters+".") || len(name) > maxTopicLength):
		l.fail(at, "the URL's path must be a topic: up to %d letters, digits, dots, hyphens and underscores", maxTopicLength)
	case scheme == "nats" && (strings.ContainsFunc(name, unfit) || strings.Contains("."+name+".", "..") || len(name) > maxSubjectLength):
		l.fail(at, "the URL's path must be a subject: words joined by dots, with no spaces, in up to %d bytes", maxSubjectLength)
	}
}
