package scheduler

import (
	"slices"
	"strings"

	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

// describeBody lists the headers that a transform makes untrue.
var describeBody = [...]string{"Content-Encoding", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest"}

// guardedPrefixes start the names by which proxies tell an application who is calling.
var guardedPrefixes = [...]string{
	"x-forwarded", "x-original-", "remote-", "x-remote-", "x-auth-request-", "x-authenticated-", "x-authentik-",
	"x-webauth-", "x-pomerium-", "tailscale-", "cf-access-", "x-amzn-oidc-", "x-goog-authenticated-", "x-goog-iap-",
	"x-ms-client-principal", "x-ssl-", "ssl-client-", "x-client-cert", "x-envoy-",
}

type forwarding uint8

const (
	forwardAlways forwarding = iota
	forwardIfListed
	forwardNever
)

func forwardingOf(name string) forwarding {
	// CGI and its heirs read X_Forwarded_For as X-Forwarded-For.
	var buffer [32]byte
	folded := buffer[:copy(buffer[:], name)]
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		} else if c == '_' || c == '.' {
			folded[i] = '-'
		}
	}
	switch string(folded) {
	case "host", "content-length", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect",
		"http2-settings", "proxy", "proxy-connection", "proxy-authorization", "proxy-authenticate":
		return forwardNever
	case "authorization", "cookie", "forwarded", "x-real-ip", "x-client-ip", "client-ip", "true-client-ip", "x-cluster-client-ip",
		"cf-connecting-ip", "fastly-client-ip", "fly-client-ip", "x-user", "x-email", "x-auth-user", "x-auth-token", "x-api-key",
		"x-rewrite-url", "x-http-method-override", "x-http-method", "x-method-override":
		return forwardIfListed
	}
	starts := func(prefix string) bool { return len(folded) >= len(prefix) && string(folded[:len(prefix)]) == prefix }
	if starts("holdfast-") {
		return forwardNever
	}
	for _, prefix := range &guardedPrefixes {
		if starts(prefix) {
			return forwardIfListed
		}
	}
	return forwardAlways
}

// appendForwarded appends the inbound headers that a destination gets.
func appendForwarded(out, inbound webhook.Headers, listed []string, signer *provider.Signer) webhook.Headers {
	start := len(out)
	for _, h := range inbound {
		switch forwardingOf(h.Name) {
		case forwardAlways:
			out = append(out, h)
		case forwardIfListed:
			if slices.ContainsFunc(listed, h.Is) || signer.Carries(h.Name) {
				out = append(out, h)
			}
		case forwardNever:
		}
	}
	// Connection names further headers that were meant for one hop.
	var hop map[string]bool
	for _, h := range inbound {
		if !h.Is("Connection") || strings.EqualFold(h.Value, "keep-alive") || strings.EqualFold(h.Value, "close") {
			continue
		}
		if hop == nil {
			hop = map[string]bool{}
		}
		for name := range strings.SplitSeq(h.Value, ",") {
			hop[strings.ToLower(strings.TrimSpace(name))] = true
		}
	}
	if hop == nil {
		return out
	}
	kept := slices.DeleteFunc(out[start:], func(h webhook.Header) bool { return hop[strings.ToLower(h.Name)] })
	return out[:start+len(kept)]
}
