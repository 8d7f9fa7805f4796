package ingest

import (
	"net/netip"
	"strings"
	"sync"

	"holdfast/internal/event"
	"holdfast/internal/identity"
	"holdfast/internal/provider"
	"holdfast/wal"
)

// rank says how likely it is that a rejected request is the provider's. Lower ranks make way for higher ones.
type rank int

const (
	rankJunk          rank = iota
	rankKnownUnsigned      // from where verified requests have come
	rankPlausible          // see plausible
	rankSigned             // with a signature in the provider's form; each of the following adds to this

	forKnownHeaders   rank = 1 // anyone may copy the names, but not know a hook's ID
	forNearbyAddress  rank = 2 // in a known network, or known to another source of the same provider
	forKnownAddress   rank = 4
	forRightSignature rank = 2 // less than an address, since a captured request can be sent from anywhere

	ranks = rankSigned + forKnownHeaders + forKnownAddress + forRightSignature + 1
)

const (
	// maxKnown bounds the addresses, networks and sets of headers that are remembered for a source or a provider.
	maxKnown = 1024
	// After a start, they are learned from the store's latest verified requests, as far as rejected ones let.
	recallVerified = 4096
	recallRequests = 16 * recallVerified
)

// knownSenders is what verified requests have looked like, and where they have come from.
type knownSenders struct {
	recalling sync.Once

	mu      sync.Mutex
	digests map[scope]map[uint64]bool
}

// scope is one source, or all those of a provider.
type scope struct{ source, provider string }

// likeness has a digest for each thing by which a request is recognised. An address that is not known gives 0.
type likeness struct{ host, network, headers uint64 }

func likenessOf(src *source, r *event.Request) (l likeness) {
	if address := apparentSender(r); address.IsValid() {
		hostBits, networkBits := 32, 24
		if address.Is6() {
			hostBits, networkBits = 64, 48
		}
		l.host = identity.Texts(netip.PrefixFrom(address, hostBits).Masked().String())
		l.network = identity.Texts(netip.PrefixFrom(address, networkBits).Masked().String())
	}
	l.headers = src.Verifier.HookDigest(r.Headers)
	for _, h := range r.Headers {
		l.headers += identity.Texts(strings.ToLower(h.Name)) // a sum, since proxies change the order
	}
	return l
}

// sample learns from at most one of a source's verified requests a second, so that the others cost nothing.
func (k *knownSenders) sample(src *source, r *event.Request) {
	if second := r.ReceivedAt.Unix(); src.sampledAt.Load() != second {
		src.sampledAt.Store(second)
		k.learn(src, r)
	}
}

func (k *knownSenders) learn(src *source, r *event.Request) {
	l := likenessOf(src, r)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.add(scope{source: src.Name}, l.host, l.network, l.headers)
	k.add(scope{provider: src.Verifier.Provider()}, l.network)
}

func (k *knownSenders) add(s scope, digests ...uint64) {
	known := k.digests[s]
	if known == nil {
		known = map[uint64]bool{}
		k.digests[s] = known
	}
	for _, digest := range digests {
		known[digest] = digest != 0
	}
	for random := range known {
		if len(known) <= maxKnown {
			break
		}
		delete(known, random)
	}
}

// recall learns from what earlier runs have stored, once. What cannot be read teaches nothing.
func (k *knownSenders) recall(store *wal.Store, t *sources) {
	k.recalling.Do(func() {
		read, verified := 0, 0
		for r, err := range store.Requests(wal.Span{NewestFirst: true}) {
			if read++; err != nil || read > recallRequests || verified == recallVerified {
				return
			}
			if now := t.config.SourceOf(r.Source, r.ID.Time()); now != nil && r.State != event.Rejected {
				k.learn(t.byName[now.Name], r)
				verified++
			}
		}
	})
}

// size grows as more is learned of a source.
func (k *knownSenders) size(src *source) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.digests[scope{source: src.Name}])
}

func (k *knownSenders) rankOf(src *source, r *event.Request) rank {
	l, reason := likenessOf(src, r), Reason(r.Reason)
	k.mu.Lock()
	defer k.mu.Unlock()
	own, kin := k.digests[scope{source: src.Name}], k.digests[scope{provider: src.Verifier.Provider()}]
	signed := rankSigned
	switch {
	case reason == provider.TimestampStale || reason == SenderNotAllowed && r.Plausible:
		signed += forRightSignature
	case reason == provider.SignatureMismatch:
	case r.Plausible:
		return rankPlausible
	case own[l.host]:
		return rankKnownUnsigned
	default:
		return rankJunk
	}
	if own[l.host] {
		signed += forKnownAddress
	} else if own[l.network] || kin[l.network] {
		signed += forNearbyAddress
	}
	if own[l.headers] {
		signed += forKnownHeaders
	}
	return signed
}
