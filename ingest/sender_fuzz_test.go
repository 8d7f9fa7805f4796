package ingest

import (
	"net/netip"
	"testing"

	"holdfast/internal/webhook"
)

// FuzzForwardedFor checks that nothing a sender writes hides the address that its proxy appends.
func FuzzForwardedFor(f *testing.F) {
	f.Add("10.0.0.2, [::1]:80,, unknown")
	proxy, proxies := netip.MustParseAddr("10.0.0.1"), []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	f.Fuzz(func(t *testing.T, forged string) {
		behind := func(list string) string {
			return addressText(senderBehind(proxy, webhook.Headers{{Name: "X-Forwarded-For", Value: list}}, proxies))
		}
		equal(t, "sender", behind(forged+", 192.0.2.7"), "192.0.2.7")
		equal(t, "a second reading", behind(behind(forged)), behind(forged))
	})
}
