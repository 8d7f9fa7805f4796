package scheduler

import (
	"net/http"
	"slices"
	"strings"

	"holdfast/internal/provider"
	"holdfast/internal/webhook"
)

const idempotencyKey = "Idempotency-Key"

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

// fold spells a header's name as CGI and its heirs see it, to which X_Forwarded_For is X-Forwarded-For.
func fold(c byte) byte {
	switch {
	case 'A' <= c && c <= 'Z':
		return c + 'a' - 'A'
	case c == '_' || c == '.':
		return '-'
	}
	return c
}

func foldsAlike(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if fold(a[i]) != fold(b[i]) {
			return false
		}
	}
	return true
}

// setConfigured sets one of the destination's own headers, in place of any that the destination could take for it.
func setConfigured(headers *webhook.Headers, own webhook.Header) {
	*headers = slices.DeleteFunc(*headers, func(h webhook.Header) bool {
		return foldsAlike(h.Name, own.Name) && !h.Is(own.Name)
	})
	headers.Set(own.Name, own.Value)
}

func forwardingOf(name string) forwarding {
	var buffer [32]byte
	folded := buffer[:copy(buffer[:], name)]
	for i, c := range folded {
		folded[i] = fold(c)
	}
	switch string(folded) {
	case "host", "content-length", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
		"expect", "http2-settings", "proxy", "proxy-connection", "proxy-authorization", "proxy-authenticate":
		return forwardNever
	case "authorization", "cookie", "forwarded", "x-real-ip", "x-client-ip", "client-ip", "true-client-ip",
		"x-cluster-client-ip", "cf-connecting-ip", "fastly-client-ip", "fly-client-ip", "x-user", "x-email",
		"x-auth-user", "x-auth-token", "x-api-key", "x-rewrite-url", "x-http-method-override", "x-http-method",
		"x-method-override":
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

// reshape makes m, which holds the sender's request, the operator's own: a POST of a transform's output.
// signs says that signer is going to sign it.
func reshape(
	m *webhook.Request, contentType string, body []byte, listed []string, signer *provider.Signer, signs bool,
) {
	m.Method, m.Query, m.Body = http.MethodPost, "", body
	m.Headers = slices.DeleteFunc(m.Headers, func(h webhook.Header) bool {
		// The sender's key stands for its own body. With another, an API would refuse it, or drop it as a repeat.
		namesEvent := signer.NamesEvent(h.Name) && !h.Is(idempotencyKey)
		return !namesEvent && !slices.ContainsFunc(listed, h.Is) && (!signs || !signer.Rewrites(h.Name))
	})
	m.Headers.DeleteDigests()
	m.Headers.Delete("Content-Encoding")
	m.Headers.Set("Content-Type", contentType)
}
