package ingest

import (
	"github.com/valyala/fasthttp"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

const retryAfterSeconds = "10"

func answer(ctx *fasthttp.RequestCtx, a *provider.Answer) {
	ctx.SetStatusCode(a.Status)
	for _, h := range a.Headers {
		ctx.Response.Header.Add(h.Name, h.Value)
	}
	if a.ContentType != "" {
		ctx.SetContentType(a.ContentType)
	}
	if len(a.Body) > 0 {
		ctx.Response.SetBodyRaw(a.Body)
	}
}

func nameRequest(ctx *fasthttp.RequestCtx, id event.ID) {
	if !id.IsZero() {
		ctx.Response.Header.Set(webhook.RequestIDHeader, id.String())
	}
}

func say(ctx *fasthttp.RequestCtx, status int, text string) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("text/plain; charset=utf-8")
	ctx.SetBodyString(text)
}

// challenge asks for a password, which some senders hold back until then.
func challenge(ctx *fasthttp.RequestCtx, v *provider.Verifier) {
	if ctx.Response.StatusCode() == fasthttp.StatusUnauthorized && v.Provider() == "basic" {
		ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, `Basic realm="holdfast", charset="UTF-8"`)
	}
}

func refuse(ctx *fasthttp.RequestCtx, reason Reason) {
	switch reason {
	case UnknownPath:
		say(ctx, fasthttp.StatusNotFound, "There is no source at this path.\n")
	case Malformed:
		say(ctx, fasthttp.StatusBadRequest, "This is not a well-formed HTTP/1 request.\n")
	case SenderNotAllowed:
		say(ctx, fasthttp.StatusForbidden, "Forbidden.\n")
	case MethodNotAllowed:
		say(ctx, fasthttp.StatusMethodNotAllowed,
			"This address takes webhooks. Give it to your provider, which will POST to it.\n")
	case HeadersTooLarge:
		say(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge, "The headers are over the limit of 64 KiB.\n")
	case BodyTooLarge:
		say(ctx, fasthttp.StatusRequestEntityTooLarge,
			"The body is over the limit for this address (a source's max_body).\n")
	case LengthRequired:
		say(ctx, fasthttp.StatusLengthRequired,
			"A body needs Content-Length or Transfer-Encoding: chunked. This one was not stored.\n")
	case BodyIncomplete:
		say(ctx, fasthttp.StatusRequestTimeout, "The request did not arrive in full, and was not stored.\n")
	case StorageUnavailable, OverShare, Busy:
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, retryAfterSeconds)
		say(ctx, fasthttp.StatusServiceUnavailable, "Requests cannot be stored now. Try again later.\n")
	case InternalError:
		say(ctx, fasthttp.StatusInternalServerError, "Internal error. Try again later.\n")
	default: // why verification failed is for the operator alone
		say(ctx, fasthttp.StatusUnauthorized, "Unauthorized.\n")
	}
}
