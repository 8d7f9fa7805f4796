package ingest

import (
	"net/netip"
	"slices"
	"strings"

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
			entry := trimBlank(list[comma+1:])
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
