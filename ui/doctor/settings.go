package doctor

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"holdfast/internal/finding"
)

func (e *exam) configuration(context.Context) (findings []finding.Finding) {
	c := e.Config
	if c.File == "" {
		return one(finding.Unknown.Saying(
			"there is no file, so the listeners, public_url and destinations are not checked").
			Advise("Name the file with -c FILE, or write one with `holdfast init`."))
	}
	for _, p := range c.Mistakes {
		findings = append(findings, finding.Fail.Saying("%s", p.Message).About(p.Key).
			Advise("Correct line %d of %s. Until then Holdfast can neither reload nor start.", max(p.Line, 1), c.File))
	}
	for _, p := range c.Unread {
		findings = append(findings, finding.Unknown.Saying("out of this shell's reach: %s", p.Message).About(p.Key).
			Advise("If the service has it, all is well. To check it here, run with sudo and the service's variables."))
	}
	if findings == nil {
		return one(finding.OK.Saying("%s is valid", c.File))
	}
	return findings
}

// lacking returns a finding if a check needs a setting that could not be loaded.
func (e *exam) lacking(keys ...string) []finding.Finding {
	if key := e.Config.Lacks(keys...); key != "" {
		return one(finding.Unknown.Saying("not checked, since %s could not be loaded", key).
			Advise("See the config finding for it."))
	}
	return nil
}

func (e *exam) admin(ctx context.Context) []finding.Finding {
	if lacking := e.lacking("admin.listen"); lacking != nil || e.Config.File == "" {
		return lacking
	}
	admin := e.Config.Admin
	if admin.TLS.Enabled() {
		return one(finding.OK.Saying("listens on %s, with TLS", admin.Listen))
	}
	host, port, _ := net.SplitHostPort(admin.Listen) // config has checked it
	addresses := []netip.Addr{netip.IPv6Unspecified()}
	if host != "" {
		var err error
		if addresses, err = e.resolve(ctx, host); err != nil {
			return one(finding.Fail.Saying("%s does not resolve: %s", host, lookUpCause(err)).
				Advise("Give admin.listen an IP address."))
		}
	}
	remedy := `Set admin.listen = "127.0.0.1:` + port +
		`" and reach it with ssh -L, or give it a certificate under [admin.tls].`
	switch {
	case !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !a.IsLoopback() }):
		return one(finding.OK.Saying("listens on %s, for this machine alone", admin.Listen))
	case slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.IsUnspecified() || isPublic(a) }):
		return one(finding.Fail.Saying("listens on %s without TLS, "+
			"so the admin token and payloads cross the network in the clear", admin.Listen).Advise("%s", remedy))
	}
	return one(finding.Warn.Saying("listens on %s without TLS, which is safe only if that network is encrypted, "+
		"as a VPN is", admin.Listen).Advise("%s", remedy))
}

func listed(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, a := range addresses {
		texts[i] = a.String()
	}
	return strings.Join(texts, ", ")
}
