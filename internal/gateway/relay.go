package gateway

import "github.com/valyala/fasthttp"

func (g *Gateway) buildRelay() error { return nil }

func (g *Gateway) pullHandler(string) func(*fasthttp.RequestCtx, string) { return nil }
