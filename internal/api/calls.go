package api

import (
	"context"
	"io"
	"net/url"
	"strconv"
)

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return decode[T](ctx, c, call{method: "GET", path: path, query: query})
}

func post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return decode[T](ctx, c, call{method: "POST", path: path, body: body})
}

func (p Paging) addTo(values url.Values) url.Values {
	if p.Cursor != "" {
		values.Set("cursor", p.Cursor)
	}
	if p.Limit != 0 {
		values.Set("limit", strconv.Itoa(p.Limit))
	}
	return values
}

func (l List) values() url.Values {
	values := l.addTo(l.Values())
	if l.OldestFirst {
		values.Set("order", "oldest")
	}
	return values
}

// Status returns health, counts and lanes.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return get[Status](ctx, c, "/status", nil)
}

// Dismiss takes troubles that have passed off the list. name is a Trouble's Name, or a type alone.
func (c *Client) Dismiss(ctx context.Context, name string) (Dismissed, error) {
	return post[Dismissed](ctx, c, "/troubles/"+url.PathEscape(name)+"/dismiss", nil)
}

// Flow returns the sources, connections and destinations.
func (c *Client) Flow(ctx context.Context) (Flow, error) { return get[Flow](ctx, c, "/flow", nil) }

// Requests returns a page of requests.
func (c *Client) Requests(ctx context.Context, l List) (Page[Request], error) {
	return get[Page[Request]](ctx, c, "/requests", l.values())
}

// Request returns one request.
func (c *Client) Request(ctx context.Context, id string) (RequestDetail, error) {
	return get[RequestDetail](ctx, c, "/requests/"+url.PathEscape(id), nil)
}

// RequestBody writes a request's whole body to w.
func (c *Client) RequestBody(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, "/requests/"+url.PathEscape(id)+"/body", nil, w)
}

// Deliveries returns a page of deliveries.
func (c *Client) Deliveries(ctx context.Context, l List) (Page[Delivery], error) {
	return get[Page[Delivery]](ctx, c, "/deliveries", l.values())
}

// Delivery returns one delivery.
func (c *Client) Delivery(ctx context.Context, id string) (DeliveryDetail, error) {
	return get[DeliveryDetail](ctx, c, "/deliveries/"+url.PathEscape(id), nil)
}

// DeliveryBody writes the body that a delivery sends to w.
func (c *Client) DeliveryBody(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, "/deliveries/"+url.PathEscape(id)+"/body", nil, w)
}

// Trace follows a request ID, a delivery ID or a provider's event ID.
func (c *Client) Trace(ctx context.Context, id string) (Trace, error) {
	return get[Trace](ctx, c, "/trace", url.Values{"id": {id}})
}

// DeadLetters returns the groups of one destination, or of all for "".
func (c *Client) DeadLetters(ctx context.Context, destination string) (DeadLetters, error) {
	return get[DeadLetters](ctx, c, "/dead-letters", Filter{Destination: destination}.Values())
}

// Tail returns at once the requests that arrived after the cursor, oldest first,
// and always a Next. Without a cursor it starts from now. Complete means caught up.
func (c *Client) Tail(ctx context.Context, f Filter, p Paging) (Page[Request], error) {
	return get[Page[Request]](ctx, c, "/tail", p.addTo(f.Values()))
}

// Export writes one Exported a line to w.
func (c *Client) Export(ctx context.Context, e Export, w io.Writer) error {
	values := e.Values()
	if e.Credentials {
		values.Set("credentials", "true")
	}
	return c.download(ctx, "/export", values, w)
}

// Preview counts what Submit would select.
func (c *Client) Preview(ctx context.Context, s Submission) (Preview, error) {
	return post[Preview](ctx, c, "/previews", s)
}

// Submit starts a job.
func (c *Client) Submit(ctx context.Context, s Submission) (Job, error) {
	return decode[Job](ctx, c, call{method: "POST", path: "/jobs", body: s, idempotencyKey: s.IdempotencyKey})
}

// Jobs returns a page of jobs, newest first.
func (c *Client) Jobs(ctx context.Context, p Paging) (Page[Job], error) {
	return get[Page[Job]](ctx, c, "/jobs", p.addTo(url.Values{}))
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	return get[Job](ctx, c, "/jobs/"+url.PathEscape(id), nil)
}

// PauseJob stops a job from starting more deliveries.
func (c *Client) PauseJob(ctx context.Context, id string) (Job, error) {
	return post[Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/pause", nil)
}

// ResumeJob lets a paused job go on.
func (c *Client) ResumeJob(ctx context.Context, id string) (Job, error) {
	return post[Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/resume", nil)
}

// CancelJob skips what a job has not started.
func (c *Client) CancelJob(ctx context.Context, id string) (Job, error) {
	return post[Job](ctx, c, "/jobs/"+url.PathEscape(id)+"/cancel", nil)
}

// Actions returns a page of operator actions, newest first.
func (c *Client) Actions(ctx context.Context, p Paging) (Page[Action], error) {
	return get[Page[Action]](ctx, c, "/actions", p.addTo(url.Values{}))
}

// Pause stops deliveries to a destination.
func (c *Client) Pause(ctx context.Context, destination string) (Lanes, error) {
	return post[Lanes](ctx, c, "/destinations/"+url.PathEscape(destination)+"/pause", nil)
}

// Resume ends a destination's pause, and any hold by a Retry-After.
func (c *Client) Resume(ctx context.Context, destination string) (Lanes, error) {
	return post[Lanes](ctx, c, "/destinations/"+url.PathEscape(destination)+"/resume", nil)
}

// PauseAll pauses every destination.
func (c *Client) PauseAll(ctx context.Context) (Lanes, error) {
	return post[Lanes](ctx, c, "/pause", nil)
}

// ResumeAll resumes every destination.
func (c *Client) ResumeAll(ctx context.Context) (Lanes, error) {
	return post[Lanes](ctx, c, "/resume", nil)
}

// Reload applies the configuration file.
func (c *Client) Reload(ctx context.Context) (Reloaded, error) {
	return post[Reloaded](ctx, c, "/reload", nil)
}

// Try runs a connection's rules without sending.
func (c *Client) Try(ctx context.Context, t Try) (Tried, error) {
	return post[Tried](ctx, c, "/try", t)
}

// SendTest sends a source a signed event, which is delivered like any other.
func (c *Client) SendTest(ctx context.Context, source string, event TestEvent) (Sent, error) {
	return post[Sent](ctx, c, "/sources/"+url.PathEscape(source)+"/test", event)
}

// Backup writes a backup to w. After an error, what was written is not one.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", nil, w)
}

// LoginLink makes a one-time link to the console.
func (c *Client) LoginLink(ctx context.Context) (LoginLink, error) {
	return post[LoginLink](ctx, c, "/login-links", nil)
}
