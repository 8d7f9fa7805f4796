package wire

import (
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/version"
	"holdfast/internal/webhook"
)

// Send makes one try at handing a signed request to the ingest listener at base, as its provider would.
func Send(base string, clientTLS *tls.Config, signed *webhook.Request, timeout time.Duration) (Sent, error) {
	var request fasthttp.Request
	var response fasthttp.Response
	request.Header.DisableNormalizing()
	request.Header.SetMethod(signed.Method)
	request.SetRequestURI(base + signed.Target())
	request.SetConnectionClose()
	for _, h := range signed.Headers {
		request.Header.Add(h.Name, h.Value)
	}
	request.SetBodyRaw(signed.Body)
	dialer := net.Dialer{Timeout: timeout}
	client := fasthttp.HostClient{
		Name: version.UserAgent(), Addr: string(request.URI().Host()), IsTLS: strings.HasPrefix(base, "https:"), TLSConfig: clientTLS,
		DisablePathNormalizing: true, MaxIdemponentCallAttempts: 1, WriteTimeout: timeout,
		Dial: func(address string) (net.Conn, error) { return dialer.Dial("tcp", address) },
	}
	if err := client.DoTimeout(&request, &response, timeout); err != nil {
		return Sent{}, err
	}
	return Sent{
		Status: response.StatusCode(), RequestID: string(response.Header.Peek(webhook.RequestIDHeader)),
		Repeat: string(response.Header.Peek(webhook.RepeatHeader)),
	}, nil
}
