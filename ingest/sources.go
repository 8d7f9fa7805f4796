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
	formerNames  []string                                  // under which its event IDs may have been claimed
	owns         func(name string, claimed time.Time) bool // nil while no source has been renamed
	fingerprints []string                                  // of Secrets
	routes       []event.Route                             // shared by the requests that no connection filters
	allow        string                                    // the methods, for a 405
	sampledAt    atomic.Int64                              // the second of the last request that knownSenders learned from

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
			src.owns = func(name string, claimed time.Time) bool { return c.SourceOf(name, claimed) == settings }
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
	src.allow = strings.Join(slices.DeleteFunc(methods, func(m string) bool { return !src.Verifier.AllowsMethod(m) }), ", ")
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

// door is what a request's head alone decides.
type door struct {
	source  *source // nil for /healthz, /pull/ and unknown paths
	maxBody int64
	refusal Reason
}

// match compares the path as it was sent: one that needs decoding or cleaning reaches nothing.
func (t *sources) match(method, path string, size int) door {
	path = strings.TrimSuffix(path, "/")
	d, allowed := door{source: t.byPath[path]}, true
	switch {
	case d.source != nil:
		d.maxBody, allowed = d.source.MaxBody, d.source.Verifier.AllowsMethod(method)
	case path == healthPath:
		d.maxBody, allowed = maxProbeBody, method == "GET" || method == "HEAD" || method == "POST"
	case strings.HasPrefix(path, pullPrefix):
		d.maxBody = maxPullBody
	default:
		return door{refusal: UnknownPath}
	}
	if !allowed {
		d.refusal = MethodNotAllowed
	} else if int64(size) > d.maxBody {
		d.refusal = BodyTooLarge
	}
	return d
}
