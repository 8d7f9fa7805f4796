package pull

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"holdfast/internal/clock"
	"holdfast/internal/config"
	"holdfast/internal/version"
	"holdfast/scheduler/transport/dial"
	"holdfast/scheduler/transport/envelope"
)

const (
	// clientBatch is a pull destination's default concurrency, so that a batch can hold all that is on offer.
	clientBatch = 256
	// clientPatience is how long the upstream may be silent beyond a poll's wait.
	clientPatience = 10 * time.Second
	// replyOverhead is room for everything in a reply but its largest body.
	replyOverhead = 4 * batchBytes
)

// Client leases deliveries from another Holdfast's pull destination.
type Client struct {
	clock                   clock.Clock
	dialer                  *dial.Dialer
	host, authorization     string
	pollTarget, replyTarget string
	maxReplyBytes           int
	wait, patience          time.Duration

	mu   sync.Mutex
	idle []*link
}

var _ envelope.Upstream = (*Client)(nil)

// NewClient returns a client that has not connected yet. Bodies over maxBody
// bytes never reach it: they become dead letters upstream.
func NewClient(upstream *config.Pull, maxBody int64, clk clock.Clock) *Client {
	u := upstream.URL.URL
	path := strings.TrimSuffix(u.EscapedPath(), "/")
	return &Client{
		clock:         clk,
		dialer:        dial.New(u, upstream.ClientTLS, upstream.Proxy),
		host:          dial.Host(u),
		authorization: "Bearer " + upstream.Token,
		pollTarget:    fmt.Sprintf("%s?max=%d&max_body=%d&wait=", path, clientBatch, maxBody),
		replyTarget:   path + "/" + replyPath,
		maxReplyBytes: int(min(maxBody/3*4+replyOverhead, math.MaxInt32)),
		wait:          defaultWait,
		patience:      clientPatience,
	}
}

// Fetch implements envelope.Upstream.
func (c *Client) Fetch(ctx context.Context, given []envelope.Answer) ([]envelope.Delivery, error) {
	reply, err := c.post(ctx, c.pollTarget+fmt.Sprint(c.wait.Seconds()), given, c.wait+c.patience)
	if err != nil {
		return nil, err
	}
	deliveries := gjson.Get(reply, "deliveries")
	if !deliveries.IsArray() {
		return nil, c.notHoldfast()
	}
	batch := make([]envelope.Delivery, 0, min(len(deliveries.Raw)/512, clientBatch))
	for _, object := range deliveries.ForEach {
		batch = append(batch, envelope.ReadJSON(object))
	}
	// A lane's workers fill a batch side by side. Request IDs sort by arrival.
	slices.SortStableFunc(batch, func(a, b envelope.Delivery) int { return strings.Compare(a.RequestID, b.RequestID) })
	return batch, nil
}

// Reply implements envelope.Upstream.
func (c *Client) Reply(ctx context.Context, given []envelope.Answer) error {
	reply, err := c.post(ctx, c.replyTarget, given, c.patience)
	if err == nil && !gjson.Get(reply, "expired").IsArray() {
		return c.notHoldfast()
	}
	return err
}

// Close implements envelope.Upstream.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.idle {
		l.conn.Close()
	}
	c.idle = nil
}

func (c *Client) notHoldfast() error {
	return fmt.Errorf("%s did not answer as a pull destination does; check the URL", c.host)
}

func encodeAnswers(w io.Writer, given []envelope.Answer) error {
	var body answers
	for _, a := range given {
		switch a.Outcome {
		case envelope.Ack:
			body.Ack = append(body.Ack, a.Lease)
		case envelope.Decline:
			delay := min(max(a.Delay, 0), maxDelay)
			body.Decline = append(body.Decline, decline{refusal{a.Lease, tidyReason(a.Reason)}, delay.Seconds()})
		case envelope.Refuse:
			body.Refuse = append(body.Refuse, refusal{a.Lease, tidyReason(a.Reason)})
		}
	}
	return json.NewEncoder(w).Encode(&body)
}

// post returns the valid JSON of a 200 response.
func (c *Client) post(
	ctx context.Context, target string, given []envelope.Answer, silence time.Duration,
) (string, error) {
	req, resp := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(req)
	defer fasthttp.ReleaseResponse(resp)
	req.Header.SetMethod(fasthttp.MethodPost)
	req.Header.SetRequestURI(target)
	req.Header.SetHost(c.host)
	req.Header.SetUserAgent(version.UserAgent())
	req.Header.SetContentType("application/json")
	req.Header.Set("Authorization", c.authorization)
	if err := encodeAnswers(req.BodyWriter(), given); err != nil {
		return "", err
	}
	if err := c.roundTrip(ctx, req, resp, silence); err != nil {
		return "", err
	}
	reply := string(resp.Body())
	switch status := resp.StatusCode(); {
	case status == fasthttp.StatusUnauthorized:
		return "", fmt.Errorf("%s refused the token", c.host)
	case status == fasthttp.StatusNotFound:
		return "", fmt.Errorf("%s has no pull destination at this URL", c.host)
	case status != fasthttp.StatusOK:
		return "", fmt.Errorf("%s answered %d %s", c.host, status, fasthttp.StatusMessage(status))
	case !gjson.Valid(reply):
		return "", c.notHoldfast()
	}
	return reply, nil
}

// roundTrip keeps its own connections because fasthttp's clients cannot be
// cancelled, and a poll that is given up must be hung up for the upstream to see.
func (c *Client) roundTrip(
	ctx context.Context, req *fasthttp.Request, resp *fasthttp.Response, silence time.Duration,
) error {
	for {
		l, reused, err := c.take(ctx)
		if err != nil {
			return err
		}
		l.silence = silence
		stop := context.AfterFunc(ctx, func() { l.conn.Close() })
		err = l.exchange(req, resp, c.maxReplyBytes)
		if open := stop(); open && err == nil && !resp.ConnectionClose() {
			c.mu.Lock()
			c.idle = append(c.idle, l)
			c.mu.Unlock()
			return nil
		}
		l.conn.Close()
		switch {
		case ctx.Err() != nil: // first, since over TLS the upstream's reply to the hang-up may still arrive
			return ctx.Err()
		case err == nil:
			return nil
		case dial.TimedOut(l.readErr):
			c.Close() // the idle ones took the same path
			return fmt.Errorf("%s was silent for %s", c.host, silence)
		case errors.Is(err, fasthttp.ErrBodyTooLarge):
			return fmt.Errorf("%s sent more than was asked for", c.host)
		case reused:
			c.Close() // probably closed while idle; repeating answers does no harm
		case l.readErr != nil:
			return fmt.Errorf("lost the connection to %s: %s", c.host, dial.Cause(l.readErr))
		default: // fasthttp's error would quote the response
			return fmt.Errorf("%s gave no HTTP answer", c.host)
		}
	}
}

func (c *Client) take(ctx context.Context) (l *link, reused bool, err error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		l, c.idle = c.idle[last], c.idle[:last]
	}
	c.mu.Unlock()
	if l != nil {
		return l, true, nil
	}
	conn, err := c.dialer.Dial(ctx, time.Now().Add(c.patience))
	if err != nil {
		return nil, false, err
	}
	l = &link{conn: conn, clock: c.clock, writer: bufio.NewWriter(conn)}
	l.reader = bufio.NewReaderSize(l, 16<<10)
	return l, false, nil
}

// link is a connection that bounds silence and not the whole reply, which may be large and slow.
type link struct {
	conn    net.Conn
	clock   clock.Clock
	reader  *bufio.Reader
	writer  *bufio.Writer
	silence time.Duration
	readErr error
}

func (l *link) Read(p []byte) (n int, err error) {
	if l.readErr = l.conn.SetReadDeadline(time.Time{}); l.readErr == nil {
		// A deadline fails to be set only on a closed connection, where the read fails too.
		defer l.clock.AfterFunc(l.silence, func() { _ = l.conn.SetReadDeadline(time.Unix(1, 0)) }).Stop()
		n, l.readErr = l.conn.Read(p)
	}
	return n, l.readErr
}

func (l *link) exchange(req *fasthttp.Request, resp *fasthttp.Response, maxReplyBytes int) error {
	err := errors.Join(l.conn.SetWriteDeadline(time.Now().Add(l.silence)), req.Write(l.writer), l.writer.Flush())
	if err != nil {
		return err
	}
	return resp.ReadLimitBody(l.reader, maxReplyBytes)
}
