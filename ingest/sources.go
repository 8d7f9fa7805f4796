package ingest

import (
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/event"
	"holdfast/internal/provider"
)

const (
	pullPrefix  = "/pull/"
	maxPullBody = 1 << 20
)

// sources is one configuration, prepared for requests. It never changes.
type sources struct {
	config  *config.Config
	byName  map[string]*source
	byPath  map[string]*source // without a trailing slash
	proxies []netip.Prefix
}

type source struct {
	*config.Source
	formerNames  []string                                 // under which its dedupe keys may be stored
	owns         func(name string, stored time.Time) bool // nil while no source has been renamed
	fingerprints []string                                 // of Secrets
	routes       []event.Route                            // shared by the requests that no connection filters
	allow        string                                   // the methods, for a 405
	sampledAt    atomic.Int64                             // see knownSenders.sample

	// These outlive a reload.
	quarantine *quarantine
	logLimit   *logLimit
}

// Configure applies c to the requests that start from now on.
func (s *Server) Configure(c *config.Config) {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	previous := s.sources.Load()
	next := &sources{config: c, byName: map[string]*source{}, byPath: map[string]*source{}, proxies: c.TrustedProxies}
	for name, settings := range c.Sources {
		src := newSource(settings, s.store.HashKey(), c.Storage.Quarantine)
		if src.formerNames = c.EarlierNames(name); len(c.Past.Renames) > 0 {
			src.owns = func(name string, stored time.Time) bool { return c.SourceOf(name, stored) == settings }
		}
		if old := previous.byName[name]; old != nil {
			src.logLimit = old.logLimit
			if old.quarantine.size == src.quarantine.size {
				src.quarantine = old.quarantine
			}
		}
		next.byName[name] = src
		if src.Path != "" {
			next.byPath[strings.TrimSuffix(src.Path, "/")] = src
		}
	}
	s.sources.Store(next)
}

func newSource(settings *config.Source, hashKey []byte, quarantineSize int64) *source {
	src := &source{Source: settings, quarantine: newQuarantine(quarantineSize), logLimit: newLogLimit()}
	for _, secret := range src.Secrets {
		src.fingerprints = append(src.fingerprints, provider.Fingerprint(hashKey, secret))
	}
	for _, c := range src.Connections {
		src.routes = append(src.routes, event.Route{Connection: c.Name, Destination: c.Destination})
	}
	methods := []string{"POST", "GET", "HEAD", "PUT", "PATCH", "DELETE"}
	methods = slices.DeleteFunc(methods, func(m string) bool { return !src.Verifier.AllowsMethod(m) })
	src.allow = strings.Join(methods, ", ")
	return src
}

// routesFor applies each connection's event patterns to r.
func (src *source) routesFor(r *event.Request) []event.Route {
	routes, shared := src.routes, true
	var whyNone error
	for i, c := range src.Connections {
		if c.Rule.Matches(r.EventType) {
			continue
		}
		if shared {
			routes, shared = slices.Clone(routes), false
		}
		if r.EventType == "" && whyNone == nil {
			_, whyNone = src.Verifier.EventType(&r.Request)
		}
		if _, failure := c.Rule.Takes(r.EventType, whyNone); failure != nil {
			routes[i].Failure = &event.Failure{Cause: failure.Cause(), Detail: failure.Message}
		} else {
			routes[i].Filtered = true
		}
	}
	return routes
}

func (src *source) allows(sender netip.Addr) bool {
	return len(src.AllowFrom) == 0 || within(sender, src.AllowFrom)
}

// endpoint is where a request's head leads, and whether the head alone gets it refused.
type endpoint struct {
	source  *source // nil for /healthz, /pull/ and unknown paths
	maxBody int64
	refusal Reason
}

// match compares the path as it was sent: one that needs decoding or cleaning reaches nothing.
func (t *sources) match(method, path string, size int) endpoint {
	path = strings.TrimSuffix(path, "/")
	e, allowed := endpoint{source: t.byPath[path]}, true
	switch {
	case e.source != nil:
		e.maxBody, allowed = e.source.MaxBody, e.source.Verifier.AllowsMethod(method)
	case path == healthPath:
		e.maxBody, allowed = maxHealthBody, method == "GET" || method == "HEAD" || method == "POST"
	case strings.HasPrefix(path, pullPrefix):
		e.maxBody = maxPullBody
	default:
		return endpoint{refusal: UnknownPath}
	}
	if !allowed {
		e.refusal = MethodNotAllowed
	} else if int64(size) > e.maxBody {
		e.refusal = BodyTooLarge
	}
	return e
}
