package config

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// listen resolves a listener's address. A port alone keeps the default's host,
// so that changing the admin port does not open it to the network.
func (l *loader) listen(s Setting[address], defaultHost, defaultPort string) string {
	written := string(s.Or(address(defaultPort)))
	if madeOf(written, digits) {
		written = net.JoinHostPort(defaultHost, written)
	}
	host, port, err := net.SplitHostPort(written)
	if _, ipErr := netip.ParseAddr(host); err != nil || (ipErr != nil && host != "" && !isHostname(host)) {
		l.fail(s.place, `must be an address such as ":8080", "127.0.0.1:8080" or "[::1]:8080"`)
	} else if !isPort(port) {
		l.fail(s.place, "the port must be a number from 0 to 65535")
	}
	return written
}

func isHostname(s string) bool { return madeOf(s, nameCharacters+".") }

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

// listenersClash reports whether two addresses cannot both be bound.
func listenersClash(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a)
	hostB, portB, _ := net.SplitHostPort(b)
	everywhere := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	return portA == portB && portA != "0" && portA != "" && (hostA == hostB || everywhere(hostA) || everywhere(hostB))
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// networks reads addresses and CIDR ranges.
func (l *loader) networks(s Setting[[]string]) []netip.Prefix {
	var networks []netip.Prefix
	for _, written := range s.value {
		written = strings.TrimSpace(written)
		network, err := netip.ParsePrefix(written)
		if addr, addrErr := netip.ParseAddr(written); addrErr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			l.fail(s.place, `%q is not an address or a range; write a list such as ["192.0.2.7", "10.0.0.0/8"]`,
				written)
			continue
		}
		// Senders are compared as IPv4, which a mapped range would never contain.
		if network = network.Masked(); network.Addr().Is4In6() {
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		networks = append(networks, network)
	}
	return networks
}

// parseURL returns nil after a problem. Its messages never repeat the URL, as
// those of net/url do.
func (l *loader) parseURL(at place, text string, schemes ...string) *url.URL {
	scheme, _, hasScheme := strings.Cut(text, "://")
	u, err := url.Parse(text)
	switch {
	case !hasScheme || !slices.Contains(schemes, strings.ToLower(scheme)):
		l.fail(at, "must be a URL that starts with %s://", strings.Join(schemes, ":// or "))
	case strings.ContainsAny(text, " #"):
		l.fail(at, "a URL cannot hold a space or a #; write them as %%20 and %%23")
	case err != nil:
		l.fail(at, "is not a valid URL; check the host and port, and percent-encode any of / ? @ %% in a password")
	case u.Hostname() == "":
		l.fail(at, "the URL has no host")
	case strings.Contains(u.Host, ","):
		l.fail(at, "the URL takes one host; a NATS or Kafka server names the rest of its cluster")
	case u.Port() != "" && !isPort(u.Port()):
		l.fail(at, "the URL's port must be a number up to 65535")
	}
	if l.failed(at) {
		return nil
	}
	return u
}

// secretURL resolves a URL that may be a credential, and reports whether it came from env: or file:.
// It is nil after a problem.
func (l *loader) secretURL(s Setting[string], schemes ...string) (u *url.URL, indirect bool) {
	text, indirect := l.dereference(s.place, s.value)
	u = l.parseURL(s.place, strings.TrimSpace(text), schemes...)
	if u != nil && u.User != nil && !indirect {
		l.noteSecretFile(l.config.File)
	}
	return u, indirect
}

// publicURL keeps the host and path as written, since providers sign them that way.
func (l *loader) publicURL(s Setting[string]) string {
	if !s.present {
		return ""
	}
	text := strings.TrimSpace(s.value)
	u := l.parseURL(s.place, text, "https", "http")
	if u == nil {
		return ""
	}
	if u.User != nil || strings.Contains(text, "?") {
		l.fail(s.place, "cannot hold a user, a password or a query")
		return ""
	}
	return u.Scheme + strings.TrimRight(text[len(u.Scheme):], "/")
}

// checkPublicURLIsBase catches a source's whole URL in public_url. It comes after the sources.
func (l *loader) checkPublicURLIsBase(at place) {
	public, err := url.Parse(l.config.PublicURL)
	if err != nil {
		return
	}
	for _, path := range sortedKeys(l.pathOwners) {
		if strings.HasSuffix(public.Path, path) {
			l.fail(at, "ends in the path of source %q, which Holdfast adds itself; leave that part out",
				l.pathOwners[path])
		}
	}
}
