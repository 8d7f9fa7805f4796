package api

import (
	"context"
	"io"
	"net/url"
	"strconv"

	"holdfast/internal/wire"
)

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return decode[T](ctx, c, exchange{method: "GET", path: path, query: query})
}

func post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return decode[T](ctx, c, exchange{method: "POST", path: path, body: body})
}

func addPaging(p wire.Paging, values url.Values) url.Values {
	if p.Cursor != "" {
		values.Set("cursor", p.Cursor)
	}
	if p.Limit != 0 {
		values.Set("limit", strconv.Itoa(p.Limit))
	}
	return values
}

func listValues(l wire.List) url.Values {
	values := addPaging(l.Paging, l.Values())
	if l.OldestFirst {
		values.Set("order", "oldest")
	}
	return values
}

// Status returns health, counts and lanes.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return get[wire.Status](ctx, c, "/status", nil)
}

// Dismiss takes troubles that have passed off the list. name is a Trouble's Name, or a type alone.
func (c *Client) Dismiss(ctx context.Context, name string) (wire.Dismissed, error) {
	return post[wire.Dismissed](ctx, c, "/troubles/"+url.PathEscape(name)+"/dismiss", nil)
}

// Flow returns the sources, connections and destinations.
func (c *Client) Flow(ctx context.Context) (wire.Flow, error) {
	return get[wire.Flow](ctx, c, "/flow", nil)
}

// Requests returns a page of requests.
func (c *Client) Requests(ctx context.Context, l wire.List) (wire.Page[wire.Request], error) {
	return get[wire.Page[wire.Request]](ctx, c, "/requests", listValues(l))
}

// Request returns one request.
func (c *Client) Request(ctx context.Context, id string) (wire.RequestDetail, error) {
	return get[wire.RequestDetail](ctx, c, "/requests/"+url.PathEscape(id), nil)
}

// RequestBody writes a request's whole body to w.
func (c *Client) RequestBody(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, "/requests/"+url.PathEscape(id)+"/body", nil, w)
}

// Deliveries returns a page of deliveries.
func (c *Client) Deliveries(ctx context.Context, l wire.List) (wire.Page[wire.Delivery], error) {
	return get[wire.Page[wire.Delivery]](ctx, c, "/deliveries", listValues(l))
}

// Delivery returns one delivery.
func (c *Client) Delivery(ctx context.Context, id string) (wire.DeliveryDetail, error) {
	return get[wire.DeliveryDetail](ctx, c, "/deliveries/"+url.PathEscape(id), nil)
}

// DeliveryBody writes the body that a delivery sends to w.
func (c *Client) DeliveryBody(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, "/deliveries/"+url.PathEscape(id)+"/body", nil, w)
}

// Trace follows a request ID, a delivery ID or a provider's event ID.
func (c *Client) Trace(ctx context.Context, id string) (wire.Trace, error) {
	return get[wire.Trace](ctx, c, "/trace", url.Values{"id": {id}})
}

// DeadLetters returns the groups of one destination, or of all for "".
func (c *Client) DeadLetters(ctx context.Context, destination string) (wire.DeadLetters, error) {
	return get[wire.DeadLetters](ctx, c, "/dead-letters", wire.Filter{Destination: destination}.Values())
}

// Tail returns at once the requests that arrived after the cursor, oldest first,
// and always a Next. Without a cursor it starts from now. Complete means caught up.
func (c *Client) Tail(ctx context.Context, f wire.Filter, p wire.Paging) (wire.Page[wire.Request], error) {
	return get[wire.Page[wire.Request]](ctx, c, "/tail", addPaging(p, f.Values()))
}

// Export writes one Exported a line to w.
func (c *Client) Export(ctx context.Context, e wire.Export, w io.Writer) error {
	values := e.Values()
	if e.Credentials {
		values.Set("credentials", "true")
	}
	return c.download(ctx, "/export", values, w)
}

// Preview counts what Submit would select.
func (c *Client) Preview(ctx context.Context, s wire.Submission) (wire.Preview, error) {
	return post[wire.Preview](ctx, c, "/previews", s)
}

// Submit starts a job.
func (c *Client) Submit(ctx context.Context, s wire.Submission) (wire.Job, error) {
	return decode[wire.Job](ctx, c, exchange{method: "POST", path: "/jobs", body: s, idempotencyKey: s.IdempotencyKey})
}

// Jobs returns a page of jobs, newest first.
func (c *Client) Jobs(ctx context.Context, p wire.Paging) (wire.Page[wire.Job], error) {
	return get[wire.Page[wire.Job]](ctx, c, "/jobs", addPaging(p, url.Values{}))
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id string) (wire.Job, error) {
	return get[wire.Job](ctx, c, "/jobs/"+url.PathEscape(id), nil)
}

// PauseJob stops a job from starting more deliveries.
func (c *Client) PauseJob(ctx context.Context, id string) (wire.Job, error) {
	return post[wire.Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/pause", nil)
}

// ResumeJob lets a paused job go on.
func (c *Client) ResumeJob(ctx context.Context, id string) (wire.Job, error) {
	return post[wire.Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/resume", nil)
}

// CancelJob skips what a job has not started.
func (c *Client) CancelJob(ctx context.Context, id string) (wire.Job, error) {
	return post[wire.Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/cancel", nil)
}

// Actions returns a page of operator actions, newest first.
func (c *Client) Actions(ctx context.Context, p wire.Paging) (wire.Page[wire.Action], error) {
	return get[wire.Page[wire.Action]](ctx, c, "/actions", addPaging(p, url.Values{}))
}

// Pause stops deliveries to a destination.
func (c *Client) Pause(ctx context.Context, destination string) (wire.Lanes, error) {
	return post[wire.Lanes](ctx, c, "/destinations/"+url.PathEscape(destination)+"/pause", nil)
}

// Resume ends a destination's pause, and any wait that it asked for with Retry-After.
func (c *Client) Resume(ctx context.Context, destination string) (wire.Lanes, error) {
	return post[wire.Lanes](ctx, c, "/destinations/"+url.PathEscape(destination)+"/resume", nil)
}

// PauseAll pauses every destination.
func (c *Client) PauseAll(ctx context.Context) (wire.Lanes, error) {
	return post[wire.Lanes](ctx, c, "/pause", nil)
}

// ResumeAll resumes every destination.
func (c *Client) ResumeAll(ctx context.Context) (wire.Lanes, error) {
	return post[wire.Lanes](ctx, c, "/resume", nil)
}

// Reload applies the configuration file.
func (c *Client) Reload(ctx context.Context) (wire.Reloaded, error) {
	return post[wire.Reloaded](ctx, c, "/reload", nil)
}

// Try runs a connection's rules without sending.
func (c *Client) Try(ctx context.Context, t wire.Try) (wire.Tried, error) {
	return post[wire.Tried](ctx, c, "/try", t)
}

// SendTest sends a source a signed event, which is delivered like any other.
func (c *Client) SendTest(ctx context.Context, source string, event wire.TestEvent) (wire.Sent, error) {
	return post[wire.Sent](ctx, c, "/sources/"+url.PathEscape(source)+"/test", event)
}

// Backup writes a backup to w. After an error, what was written is not one.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", nil, w)
}

// LoginLink makes a one-time link to the console.
func (c *Client) LoginLink(ctx context.Context) (wire.LoginLink, error) {
	return post[wire.LoginLink](ctx, c, "/login-links", nil)
}

// Stats returns the traffic of the last hour, day or week.
func (c *Client) Stats(ctx context.Context, period wire.Period) (wire.Stats, error) {
	return get[wire.Stats](ctx, c, "/stats", url.Values{"period": {string(period)}})
}
