package doctor

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"

	"github.com/valyala/fasthttp"

	"holdfast/internal/version"
)

const maxAnswer = 64 << 10

// route is a base URL, and the one address at which to try it.
type route struct {
	url     *url.URL
	address string
}

type answer struct {
	status       int
	body         string // of a short answer
	location     string
	certificates []*x509.Certificate
}

var (
	errNotConnected = errors.New("cannot connect")
	errHandshake    = errors.New("the handshake failed")
	errNoAnswer     = errors.New("no HTTP answer")
)

// ask posts body to /healthz or, if it is nil, gets that. It follows no redirect.
func (e *exam) ask(ctx context.Context, r route, body []byte) (got answer, err error) {
	raw, err := e.connect(ctx, "tcp", r.address)
	if err != nil {
		return got, fmt.Errorf("%w: %w", errNotConnected, err)
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if r.url.Scheme == "https" {
		// Nothing secret is sent, and the certificate gets a finding of its own.
		secure := tls.Client(raw, &tls.Config{ServerName: r.url.Hostname(), InsecureSkipVerify: true})
		if err := secure.HandshakeContext(ctx); err != nil {
			return got, fmt.Errorf("%w: %w", errHandshake, err)
		}
		conn, got.certificates = secure, secure.ConnectionState().PeerCertificates
	}
	var request fasthttp.Request
	request.Header.SetHost(r.url.Host)
	request.Header.SetRequestURI(r.url.EscapedPath() + "/healthz")
	request.Header.SetUserAgent(version.UserAgent())
	request.SetConnectionClose()
	if body != nil {
		request.Header.SetMethod(fasthttp.MethodPost)
		request.Header.SetContentType("application/json")
		request.SetBodyRaw(body)
	}
	if _, err := request.WriteTo(conn); err != nil {
		return got, err
	}
	var response fasthttp.Response
	err = response.ReadLimitBody(bufio.NewReaderSize(conn, maxAnswer), maxAnswer)
	if err != nil && !errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return got, errNoAnswer // fasthttp's own error quotes whatever came
	}
	got.status, got.location = response.StatusCode(), string(response.Header.Peek(fasthttp.HeaderLocation))
	got.body = string(response.Body())
	return got, nil
}
