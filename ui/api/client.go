package api

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"holdfast/internal/version"
	"holdfast/internal/wire"
)

// ErrUnreachable wraps a failure to connect, after which nothing was asked.
var ErrUnreachable = errors.New("cannot reach Holdfast")

// Client calls an admin listener. A refusal is an *Error. Calls wait for as long as their context allows.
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

// do uses a connection of its own, since closing one is the only way to cancel fasthttp.
func (c *Client) do(ctx context.Context, request exchange, read func(io.Reader) error) error {
	base, err := url.Parse(c.URL)
	if err != nil {
		return err
	}
	conn, err := c.dial(ctx, base)
	if err != nil {
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.URL, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = c.write(conn, base, request); err == nil {
		err = c.read(conn, read)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (c *Client) dial(ctx context.Context, base *url.URL) (net.Conn, error) {
	dialer, secure := &net.Dialer{Timeout: 10 * time.Second}, base.Scheme == "https"
	address := fasthttp.AddMissingPort(base.Host, secure)
	if secure {
		return (&tls.Dialer{NetDialer: dialer, Config: c.TLS}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func (c *Client) write(conn net.Conn, base *url.URL, request exchange) error {
	var r fasthttp.Request
	target := Prefix + request.path
	if len(request.query) > 0 {
		target += "?" + request.query.Encode()
	}
	r.Header.SetMethod(request.method)
	r.Header.SetHost(base.Host)
	r.Header.SetRequestURI(target)
	r.Header.Set("Authorization", "Bearer "+c.Token)
	r.Header.SetUserAgent(version.UserAgent())
	r.SetConnectionClose()
	if request.idempotencyKey != "" {
		r.Header.Set("Idempotency-Key", request.idempotencyKey)
	}
	if request.body != nil {
		body, err := json.Marshal(request.body)
		if err != nil {
			return err
		}
		if len(body) > MaxRequestBody {
			return ErrTooLarge
		}
		r.Header.SetContentType("application/json")
		r.SetBodyRaw(body)
	}
	_, err := r.WriteTo(conn)
	return err
}

// ErrTooLarge is the refusal of a body over MaxRequestBody.
var ErrTooLarge = &wire.Error{Code: wire.CodeTooLarge, Message: "the request's body is over the API's limit of 8 MiB"}

func (c *Client) read(conn net.Conn, read func(io.Reader) error) error {
	response := fasthttp.Response{StreamBody: true}
	const buffered = 64 << 10
	if err := response.ReadLimitBody(bufio.NewReaderSize(framed{conn}, buffered), buffered); err != nil {
		return fmt.Errorf("reading the answer from %s: %w", c.URL, err)
	}
	defer response.CloseBodyStream() //nolint:errcheck // the connection is closed next
	body := response.BodyStream()
	if body == nil {
		body = io.MultiReader()
	}
	if response.StatusCode()/100 == 2 {
		return read(body)
	}
	var refusal wire.ErrorBody
	if json.NewDecoder(io.LimitReader(body, 1<<20)).Decode(&refusal) != nil || refusal.Error == nil {
		return fmt.Errorf("%s answered %d, and not as Holdfast's admin listener does", c.URL, response.StatusCode())
	}
	return refusal.Error
}

var errCutShort = errors.New("the answer was cut short; the server's log may say why")

// framed is a connection whose every answer marks its own end, so that reading
// past the connection's end can never pass for the end of a body.
type framed struct{ io.Reader }

func (f framed) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errCutShort
	}
	return n, err
}
