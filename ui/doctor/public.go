package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/scheduler/transport/dial"
)

// public follows a provider's way in. It tries every address, since one stale record loses a share of the events.
func (e *exam) public(ctx context.Context) []finding.Finding {
	if lacking := e.lacking("public_url"); lacking != nil || e.Config.File == "" {
		return lacking
	}
	if e.Config.PublicURL == "" {
		return e.noPublicURL()
	}
	target, _ := url.Parse(e.Config.PublicURL) // config has checked it
	target.Host = dial.Host(target)
	host := target.Hostname()
	addresses, err := e.resolve(ctx, host)
	if err != nil {
		return one(finding.Fail.Saying("%s does not resolve: %s", host, lookUpCause(err)).
			Advise("Check the spelling of public_url, " +
				"and give the name an A or AAAA record with the public address that leads here."))
	}
	findings := one(finding.OK.Saying("%s resolves to %s", host, listed(addresses)))
	if hidden := slices.DeleteFunc(slices.Clone(addresses), isPublic); len(hidden) > 0 {
		findings = one(finding.Fail.Saying("leads to %s, which no provider can reach from the internet",
			listed(hidden)).
			Advise("Use a name with a public address, or a tunnel. " +
				"If only /etc/hosts or your own DNS gives this answer, check the public record from outside."))
	}
	if target.Scheme == "http" {
		findings = append(findings,
			finding.Warn.Saying("public_url is http://, so events travel unencrypted, and most providers refuse it").
				Under("certificate").
				Advise("Set acme = true under [tls], or put a proxy with TLS in front, "+
					"and change public_url to https://."))
	}
	port := cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme])
	each := make([][]finding.Finding, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() {
			each[i] = e.tryAddress(ctx, route{target, net.JoinHostPort(address.String(), port)})
			for j := range each[i] {
				each[i][j].Subject = address.String()
			}
		})
	}
	all.Wait()
	return append(findings, slices.Concat(each...)...)
}

func (e *exam) noPublicURL() []finding.Finding {
	for _, source := range e.Config.Sources {
		if source.Path != "" {
			return one(finding.Unknown.Saying("not set, so nothing shows that providers can reach this Holdfast").
				Advise(`Set public_url to the address that you give them, as in "https://hooks.example.com".`))
		}
	}
	return one(finding.OK.Saying("not set, and no source takes requests from providers"))
}

func (e *exam) tryAddress(ctx context.Context, r route) (findings []finding.Finding) {
	body := awkwardBody()
	got, err := e.ask(ctx, r, body)
	if len(got.certificates) > 0 {
		findings = one(e.certificate(r.url.Hostname(), got.certificates).Under("certificate"))
	}
	return append(findings, e.judgeRoundTrip(ctx, r, body, got, err).Under("probe"))
}

func (e *exam) certificate(host string, chain []*x509.Certificate) finding.Finding {
	const renew = "Renew it and reload whatever ends TLS, then find out why renewal did not happen by itself."
	leaf, now := chain[0], e.now()
	options := x509.VerifyOptions{DNSName: host, Roots: e.roots, CurrentTime: now, Intermediates: x509.NewCertPool()}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	_, err := leaf.Verify(options)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	end := leaf.NotAfter.UTC().Format(time.RFC3339)
	switch {
	case now.After(leaf.NotAfter):
		return finding.Fail.Saying("expired at %s", end).Advise(renew)
	case now.Before(leaf.NotBefore):
		return finding.Fail.Saying("is not valid until %s", leaf.NotBefore.UTC().Format(time.RFC3339)).
			Advise("Set this machine's clock, which is probably behind.")
	case wrongName:
		return finding.Fail.Saying("is for another name: %v", err).
			Advise("Get a certificate for %s, or correct public_url.", host)
	case err != nil:
		return finding.Fail.Saying("is not trusted: %v", err).
			Advise("Use a public authority, not its staging service, " +
				"and serve the intermediates too (fullchain.pem, not cert.pem).")
	case leaf.NotAfter.Sub(now) < config.ExpiryNotice(leaf.NotAfter.Sub(leaf.NotBefore)):
		return finding.Warn.Saying("expires soon, at %s", end).Advise(renew)
	}
	return finding.OK.Saying("valid for %s until %s", host, end)
}

func (e *exam) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address.Unmap()}, nil
	}
	addresses, err := e.lookUp(ctx, "ip", host)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses), err
}

func lookUpCause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.Err
	}
	return err.Error()
}

func isPublic(a netip.Addr) bool {
	carrierNAT := netip.MustParsePrefix("100.64.0.0/10") // Tailscale's too
	return a.IsGlobalUnicast() && !a.IsPrivate() && !carrierNAT.Contains(a)
}

// lacksIPv6 tells an address that this machine has no way to try from one that does not answer.
func lacksIPv6(r route, err error) bool {
	address, _ := netip.ParseAddrPort(r.address)
	return address.Addr().Is6() &&
		(errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EADDRNOTAVAIL) ||
			errors.Is(err, syscall.EAFNOSUPPORT))
}
