package dial

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/proxy"

	"holdfast/internal/version"
	"holdfast/scheduler/transport"
)

const maxProxyAnswer = 16 << 10

// BasicAuth returns the value of an Authorization header for a URL's user and password.
func BasicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// tunnel returns a connection to the proxy that leads on to the server. The proxy looks the server's name up.
func (d *Dialer) tunnel(ctx context.Context) (net.Conn, error) {
	proxyAddress := address(d.proxy)
	peer := "proxy " + proxyAddress
	conn, err := connect(ctx, proxyAddress, peer)
	if err == nil && d.proxy.Scheme == "https" {
		conn, err = handshake(ctx, conn, configFor(proxyAddress, nil), peer)
	}
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	if strings.HasPrefix(d.proxy.Scheme, "socks5") {
		err = d.askSOCKS(conn)
	} else {
		err = d.askCONNECT(conn)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, stepError(transport.Connect, "reaching "+d.address+" through "+peer, err)
	}
	return conn, nil
}

func (d *Dialer) askCONNECT(conn net.Conn) error {
	request := "CONNECT " + d.address + " HTTP/1.1\r\nHost: " + d.address + "\r\nUser-Agent: " + version.UserAgent() +
		"\r\n"
	if d.proxy.User != nil {
		request += "Proxy-Authorization: " + BasicAuth(d.proxy.User) + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return err
	}
	// In HTTP and TLS the client speaks first, so the reader cannot swallow any of the tunnel's bytes.
	var answer fasthttp.ResponseHeader
	if answer.Read(bufio.NewReaderSize(conn, maxProxyAnswer)) != nil {
		return errors.New("the proxy gave no HTTP answer")
	}
	if status := answer.StatusCode(); status/100 != 2 {
		return fmt.Errorf("the proxy answered %d %s", status, fasthttp.StatusMessage(status))
	}
	return nil
}

func (d *Dialer) askSOCKS(conn net.Conn) error {
	socks, err := proxy.FromURL(d.proxy, Lent{conn})
	if err == nil {
		_, err = socks.Dial("tcp", d.address)
	}
	return err
}

// Lent hands an open connection to a library that would rather dial its own.
type Lent struct{ Conn net.Conn }

// Dial returns the connection, whatever the address.
func (l Lent) Dial(_, _ string) (net.Conn, error) { return l.Conn, nil }
