package ingest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/valyala/fasthttp"
)

const (
	healthPath    = "/healthz"
	maxHealthBody = 16 << 10
)

// proveIdentity returns what this server, and no other, answers to a POST of body to /healthz.
// The key guards nothing else, so anyone may ask.
func (s *Server) proveIdentity(body []byte) string {
	mac := hmac.New(sha256.New, s.identityKey)
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Server) health(ctx *fasthttp.RequestCtx, body []byte) {
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	switch {
	case ctx.IsPost():
		say(ctx, fasthttp.StatusOK, s.proveIdentity(body))
	case s.store.Takes(string(ctx.QueryArgs().Peek("source"))) != nil:
		refuse(ctx, StorageUnavailable)
	default:
		say(ctx, fasthttp.StatusOK, "ok\n")
	}
}
