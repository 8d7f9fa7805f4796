// Package api is the HTTP API over ui/ops, and a client for it. routes.go lists its operations.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"holdfast/internal/wire"
	"holdfast/ui/ops"
	"holdfast/ui/router"
)

const (
	// Prefix starts every path of the API.
	Prefix = "/api/v1"
	// MaxRequestBody is the largest body that the API takes.
	MaxRequestBody = 8 << 20
)

// Options are a Handler's parts. All are required.
type Options struct {
	Ops       *ops.Service
	Log       *slog.Logger
	Token     func() string // the admin token in force
	Backup    func(context.Context, io.Writer) error
	LoginLink func(context.Context) (wire.LoginLink, error)
	OpenAPI   string
	// Work runs what goes on using the store after Serve has returned, as a download does.
	Work func(func() error) error
}

// Handler answers the API's requests.
type Handler struct {
	o      Options
	routes router.Table[*operation]
}

// NewHandler returns a handler for every operation.
func NewHandler(o Options) *Handler {
	h := &Handler{o: o}
	h.routes = h.table()
	return h
}

// Authorized reports whether a request bears the admin token.
func (h *Handler) Authorized(header *fasthttp.RequestHeader) bool {
	scheme, presented, _ := strings.Cut(string(header.Peek("Authorization")), " ")
	token := h.o.Token()
	// Hashes have one length, so the comparison does not tell the token's.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(presented))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}

// Serve answers a request, or returns the error to give to Refuse. Searches and downloads end with ctx.
func (h *Handler) Serve(ctx context.Context, c *fasthttp.RequestCtx) error {
	if !h.Authorized(&c.Request.Header) {
		c.Response.Header.Set("WWW-Authenticate", "Bearer")
		return wire.Errorf(wire.CodeUnauthorized, "the admin token is missing or wrong; send it as Authorization: "+
			"Bearer TOKEN. It is in admin.token in the data folder, unless the configuration sets admin.token")
	}
	// The path is matched as it was sent, so that a variable may hold an escaped slash.
	path, underPrefix := strings.CutPrefix(string(c.URI().PathOriginal()), Prefix)
	op, variable, others := h.routes.Find(string(c.Method()), path)
	_, badEscape := url.PathUnescape(path)
	emptySegment := strings.Contains(path+"/", "//")
	switch {
	case !underPrefix || badEscape != nil || emptySegment || op == nil && others == nil:
		return wire.Errorf(wire.CodeNotFound,
			"there is nothing at this path; %s/openapi.json describes the API", Prefix)
	case op == nil:
		c.Response.Header.Set("Allow", strings.Join(others, ", "))
		return wire.Errorf(wire.CodeMethodNotAllowed, "this path takes %s", strings.Join(others, " or "))
	}
	query, err := parseQuery(string(c.URI().QueryString()), op.parameters)
	if err != nil {
		return err
	}
	variable, _ = url.PathUnescape(variable) // the whole path has been checked
	return op.serve(&call{http: c, ctx: ctx, variable: variable, query: query})
}
