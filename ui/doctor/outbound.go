package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"

	"holdfast/internal/config"
	"holdfast/scheduler/transport"
	"holdfast/scheduler/transport/dial"
)

// outbound has a check for each server that Holdfast connects to.
func (e *exam) outbound() (checks []check) {
	for _, name := range slices.Sorted(maps.Keys(e.Config.Destinations)) {
		if d := e.Config.Destinations[name]; !d.Pull {
			checks = append(checks, check{"destination", name, e.destination(d)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Config.Sources)) {
		if p := e.Config.Sources[name].Pull; p != nil {
			checks = append(checks, check{"upstream", name, e.reach("sources."+name+".pull", p.URL, p.ClientTLS, p.Proxy)})
		}
	}
	return checks
}

func (e *exam) destination(d *config.Destination) func(context.Context) []Finding {
	return func(ctx context.Context) []Finding {
		findings := e.reach("destinations."+d.Name, d.URL, d.ClientTLS, d.Proxy)(ctx)
		if findings[0].Result == OK {
			findings = append(findings, inspectBroker(ctx, d)...)
		}
		return findings
	}
}

// reach connects as a delivery would, and hangs up without a request.
func (e *exam) reach(table string, endpoint config.Endpoint, clientTLS *tls.Config, proxy *url.URL) func(context.Context) []Finding {
	return func(ctx context.Context) []Finding {
		// Without its proxy or its certificates, a connection would not be the one that deliveries make.
		if lacking := e.lacking(table+".url", table+".proxy", table+".ca_file", table+".cert_file", table+".key_file"); lacking != nil {
			return lacking
		}
		target := endpoint.URL
		if target == nil {
			return one(unknown("not checked, since it has no url").fix("See the config finding for it."))
		}
		if target.Scheme != "http" && target.Scheme != "https" {
			// Brokers start TLS each in their own way, so a TCP connection must do.
			target = &url.URL{Scheme: "http", Host: net.JoinHostPort(target.Hostname(), portOf(target))}
		}
		// Left to the deadline alone, Dial says which step timed out.
		deadline, _ := ctx.Deadline()
		conn, err := dial.New(target, clientTLS, proxy).Dial(context.WithoutCancel(ctx), deadline)
		if err == nil {
			conn.Close()
			return one(ok("%s accepts connections", endpoint))
		}
		remedy := "Start the server there, or correct the host and port in %s.url, or open the firewall between."
		if failure, ok := errors.AsType[*dial.Error](err); ok && failure.Failure == transport.DNS {
			remedy = "Correct the host in %s.url, or this machine's DNS."
		} else if ok && failure.Failure == transport.TLS {
			remedy = "Renew or correct the server's certificate, or check the url, ca_file and client certificate under [%s]."
		}
		return one(fail("%v", err).fix(remedy, table))
	}
}
