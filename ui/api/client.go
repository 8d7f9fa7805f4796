package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"holdfast/internal/version"
	"holdfast/internal/wire"
)

const dialTimeout = 10 * time.Second

// ErrUnreachable wraps a failure to connect, after which nothing was asked.
var ErrUnreachable = errors.New("cannot reach Holdfast")

// Client calls an admin listener. A refusal is a *wire.Error. Calls wait for as long as their context allows.
type Client struct {
	URL   string // such as http://127.0.0.1:8081
	Token string
	TLS   *tls.Config // for https; nil uses the system's roots
}

// exchange is one request that the client makes.
type exchange struct {
	method, path   string
	query          url.Values
	body           any
	idempotencyKey string
}

func decode[T any](ctx context.Context, c *Client, request exchange) (result T, err error) {
	err = c.do(ctx, request, func(body io.Reader) error { return json.NewDecoder(body).Decode(&result) })
	return result, err
}

func (c *Client) download(ctx context.Context, path string, query url.Values, w io.Writer) error {
	return c.do(ctx, exchange{method: "GET", path: path, query: query}, func(body io.Reader) error {
		_, err := io.Copy(w, body)
		return err
	})
}

var errCutShort = errors.New("the answer was cut short; the server's log may say why")

// do makes one try on a connection of its own. It uses no proxy and follows no redirect, which would see the token.
func (c *Client) do(ctx context.Context, e exchange, read func(io.Reader) error) error {
	connected := false
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected = true }}
	request, err := c.newRequest(httptrace.WithClientTrace(ctx, trace), e)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		TLSClientConfig: c.TLS, DisableKeepAlives: true, DisableCompression: true,
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err == nil:
		defer response.Body.Close()
		err = cutShort(c.read(response, read))
	case !connected:
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.URL, err)
	default:
		err = fmt.Errorf("reading the answer from %s: %w", c.URL, cutShort(err))
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// cutShort keeps the end of a connection from passing for the end of an answer.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func (c *Client) newRequest(ctx context.Context, e exchange) (_ *http.Request, err error) {
	header := http.Header{"Authorization": {"Bearer " + c.Token}, "User-Agent": {version.UserAgent()}}
	if e.idempotencyKey != "" {
		header.Set("Idempotency-Key", e.idempotencyKey)
	}
	var body []byte
	if e.body != nil {
		header.Set("Content-Type", "application/json")
		if body, err = json.Marshal(e.body); err != nil {
			return nil, err
		} else if len(body) > MaxRequestBody {
			return nil, wire.Errorf(wire.CodeTooLarge, "the request's body is over the API's limit of 8 MiB")
		}
	}
	request, err := http.NewRequestWithContext(ctx, e.method, c.URL+Prefix+e.path, bytes.NewReader(body))
	if err == nil {
		request.Header, request.URL.RawQuery = header, e.query.Encode()
	}
	return request, err
}

func (c *Client) read(response *http.Response, read func(io.Reader) error) error {
	if response.StatusCode/100 == 2 {
		return read(response.Body)
	}
	var refusal wire.ErrorBody
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal) != nil || refusal.Error == nil {
		return fmt.Errorf("%s answered %d, and not as Holdfast's admin listener does", c.URL, response.StatusCode)
	}
	return refusal.Error
}
