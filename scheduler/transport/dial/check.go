package dial

import (
	"context"
	"errors"

	"holdfast/internal/config"
	"holdfast/internal/finding"
	"holdfast/scheduler/transport"
)

// Check connects as a delivery would, and hangs up without a request. A broker gets only
// a TCP connection, since each starts TLS in its own way. table is where the server is configured.
func Check(ctx context.Context, server config.Server, table string) finding.Finding {
	if server.URL.URL == nil {
		return finding.Unknown.Saying("not checked, since it has no url").Advise("See the config finding for it.")
	}
	target := *server.URL.URL
	target.Host = server.HostPort()
	// Left to the deadline alone, Dial says which step timed out.
	deadline, _ := ctx.Deadline()
	conn, err := New(&target, server.ClientTLS, server.Proxy).Dial(context.WithoutCancel(ctx), deadline)
	if err == nil {
		conn.Close()
		return finding.OK.Saying("%s accepts connections", server.URL)
	}
	remedy := "Start the server there, or correct the host and port in %s.url, or open the firewall between."
	if failure, ok := errors.AsType[*Error](err); ok && failure.Failure == transport.DNS {
		remedy = "Correct the host in %s.url, or this machine's DNS."
	} else if ok && failure.Failure == transport.TLS {
		remedy = "Renew or correct the server's certificate, " +
			"or check the url, ca_file and client certificate under [%s]."
	}
	return finding.Fail.Saying("%v", err).Advise(remedy, table)
}

// Why words the failure of a check that had until the end of ctx.
func Why(ctx context.Context, err error) string {
	if ctx.Err() != nil || TimedOut(err) {
		return "timed out"
	}
	return Cause(err)
}
