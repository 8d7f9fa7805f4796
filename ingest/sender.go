package ingest

import (
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"holdfast/internal/event"
	"holdfast/internal/webhook"
)

// senderBehind returns who sent a request that came from peer. Each trusted
// proxy appends whom it heard from to X-Forwarded-For, so only the entries up
// to the first stranger from the right can be believed. If that one is no
// address, neither is the result.
func senderBehind(peer netip.Addr, headers webhook.Headers, proxies []netip.Prefix) netip.Addr {
	if !within(peer, proxies) {
		return peer
	}
	sender := peer
	for _, h := range slices.Backward(headers) {
		if !h.Is("X-Forwarded-For") {
			continue
		}
		for list := h.Value; list != ""; {
			comma := strings.LastIndexByte(list, ',')
			entry := textproto.TrimString(list[comma+1:])
			list = list[:max(comma, 0)]
			if entry == "" {
				continue
			}
			if sender = parseAddress(entry); !within(sender, proxies) {
				return sender
			}
		}
	}
	return sender
}

// parseAddress reads an address, to which some proxies add the port.
func parseAddress(text string) netip.Addr {
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return plain(address)
}

// plain returns the form of an address that prefixes match.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return "unknown"
	}
	return address.String()
}

func within(address netip.Addr, prefixes []netip.Prefix) bool {
	return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(address) })
}

// privateNetworks are where a tunnel or a proxy connects from.
var privateNetworks = []netip.Prefix{
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"), netip.MustParsePrefix("fc00::/7"),
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"), netip.MustParsePrefix("100.64.0.0/10"),
}

// apparentSender also believes a proxy on a private network that trusted_proxies does not list,
// behind which all senders would look the same. It serves only to order the quarantine.
func apparentSender(r *event.Request) netip.Addr {
	return senderBehind(parseAddress(r.Sender), r.Headers, privateNetworks)
}
