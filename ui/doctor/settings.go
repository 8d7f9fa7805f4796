package doctor

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
)

func (e *exam) configuration(context.Context) (findings []Finding) {
	c := e.Config
	if c.File == "" {
		return one(unknown("there is no file, so the listeners, public_url and destinations are not checked").
			fix("Name the file with -c FILE, or write one with `holdfast init`."))
	}
	for _, p := range c.Mistakes {
		findings = append(findings, fail("%s", p.Message).about(p.Key).
			fix("Correct line %d of %s. Until then Holdfast can neither reload nor start.", max(p.Line, 1), c.File))
	}
	for _, p := range c.Unread {
		findings = append(findings, unknown("out of this shell's reach: %s", p.Message).about(p.Key).
			fix("If the service has it, all is well. To check it here, run with sudo and the service's variables."))
	}
	if findings == nil {
		return one(ok("%s is valid", c.File))
	}
	return findings
}

// lacking returns a finding if a check needs a setting that could not be loaded.
func (e *exam) lacking(keys ...string) []Finding {
	if key := e.Config.Lacks(keys...); key != "" {
		return one(unknown("not checked, since %s could not be loaded", key).fix("See the config finding for it."))
	}
	return nil
}

func (e *exam) admin(ctx context.Context) []Finding {
	if lacking := e.lacking("admin.listen"); lacking != nil || e.Config.File == "" {
		return lacking
	}
	admin := e.Config.Admin
	if admin.TLS.Enabled() {
		return one(ok("listens on %s, with TLS", admin.Listen))
	}
	host, port, _ := net.SplitHostPort(admin.Listen) // config has checked it
	addresses := []netip.Addr{netip.IPv6Unspecified()}
	if host != "" {
		var err error
		if addresses, err = e.resolve(ctx, host); err != nil {
			return one(fail("%s does not resolve: %s", host, lookUpCause(err)).fix("Give admin.listen an IP address."))
		}
	}
	remedy := `Set admin.listen = "127.0.0.1:` + port + `" and reach it with ssh -L, or give it a certificate under [admin.tls].`
	switch {
	case !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !a.IsLoopback() }):
		return one(ok("listens on %s, for this machine alone", admin.Listen))
	case slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.IsUnspecified() || isPublic(a) }):
		return one(fail("listens on %s without TLS, so the admin token and payloads cross the network in the clear", admin.Listen).fix("%s", remedy))
	}
	return one(warn("listens on %s without TLS, which is safe only if that network is encrypted, as a VPN is", admin.Listen).fix("%s", remedy))
}

func listed(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, a := range addresses {
		texts[i] = a.String()
	}
	return strings.Join(texts, ", ")
}
