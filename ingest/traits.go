package ingest

import (
	"math/bits"
	"net/netip"

	"holdfast/internal/event"
	"holdfast/internal/provider"
	"holdfast/wal"
)

// rank says how likely it is that a rejected request is the provider's. Lower ranks make way for higher ones.
type rank byte

const (
	rankJunk          rank = iota
	rankKnownUnsigned      // from where verified requests have come
	rankPlausible          // see plausible
	rankSigned             // with a signature in the provider's form
	rankSignedNearby       // and from a network that verified requests have come from
	rankSignedKnown        // and from such an address
	ranks
)

// knownSenders is the addresses and networks of a source's latest verified requests.
type knownSenders map[netip.Prefix]bool

// knownAmong is how many of the latest requests are read to find them.
const knownAmong = 4096

func readKnownSenders(store *wal.Store, source string) (knownSenders, error) {
	known, read := knownSenders{}, 0
	for r, err := range store.Requests(wal.Span{NewestFirst: true}) {
		if read++; err != nil || read > knownAmong {
			return known, err
		}
		if address := parseAddress(r.Sender); r.Source == source && r.State == event.Accepted && address.IsValid() {
			host, network := prefixesOf(address)
			known[host], known[network] = true, true
		}
	}
	return known, nil
}

func prefixesOf(address netip.Addr) (host, network netip.Prefix) {
	hostBits, networkBits := 32, 24
	if address.Is6() {
		hostBits, networkBits = 64, 48
	}
	host, _ = address.Prefix(hostBits) // the lengths fit
	network, _ = address.Prefix(networkBits)
	return host, network
}

func (known knownSenders) rankOf(r *event.Request) rank {
	host, network := prefixesOf(parseAddress(r.Sender))
	reason := Reason(r.Reason)
	signed := reason == provider.SignatureMismatch || reason == provider.TimestampStale || reason == SenderNotAllowed && r.Plausible
	switch {
	case signed && known[host]:
		return rankSignedKnown
	case signed && known[network]:
		return rankSignedNearby
	case signed:
		return rankSigned
	case r.Plausible:
		return rankPlausible
	case known[host]:
		return rankKnownUnsigned
	}
	return rankJunk
}

// traitsOf returns what tells r from others of its rank, broadest first: each byte of its sender's address, then its shape.
func traitsOf(r *event.Request) []byte {
	traits := make([]byte, 4) // of a sender that is not known
	if address := parseAddress(r.Sender); address.Is4() {
		traits = address.AsSlice()
	} else if address.Is6() {
		a := address.As16()
		traits = []byte{0xff, a[0] ^ a[1], a[2] ^ a[3], a[4] ^ a[5] ^ a[6] ^ a[7]} // no IPv4 sender starts so
	}
	shape := byte(bits.Len64(uint64(wal.QuarantineCost(r)))/2) << 2
	if r.EventID != "" {
		shape |= 1
	}
	if r.EventType != "" {
		shape |= 2
	}
	return append(traits, shape)
}
