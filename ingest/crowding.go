package ingest

import (
	"math/bits"
	"slices"

	"holdfast/internal/event"
	"holdfast/wal"
)

// cluster is the rejected requests that have their first traits in common (see
// traitsOf). A full quarantine takes from the heaviest cluster at each level, so a
// flood pushes out its own kind. A cluster without subclusters is one request.
type cluster struct {
	parent *cluster
	trait  byte
	id     event.ID   // of a request
	parts  []*cluster // oldest first

	bytes, requests int64
}

// seniorPart is the part of a cluster that its oldest members keep, so that a
// flood cannot displace what was there before it by spreading thin or looking the same.
const seniorPart = 4

// add returns a new request under g.
func (g *cluster) add(traits []byte, id event.ID, cost int64) *cluster {
	for _, trait := range traits {
		i := slices.IndexFunc(g.parts, func(part *cluster) bool { return part.trait == trait })
		if i < 0 {
			i, g.parts = len(g.parts), append(g.parts, &cluster{parent: g, trait: trait})
		}
		g = g.parts[i]
	}
	request := &cluster{parent: g, id: id}
	g.parts = append(g.parts, request)
	request.weigh(cost, 1)
	return request
}

// weigh adds to g and all the clusters that it is part of.
func (g *cluster) weigh(bytes, requests int64) {
	for ; g != nil; g = g.parent {
		g.bytes, g.requests = g.bytes+bytes, g.requests+requests
	}
}

// prune drops a request that weighs nothing any more, and the clusters that this empties.
func (g *cluster) prune() {
	for ; g.parent != nil && len(g.parts) == 0; g = g.parent {
		if i := slices.Index(g.parent.parts, g); i >= 0 {
			g.parent.parts = slices.Delete(g.parent.parts, i, i+1)
		}
	}
}

// victim returns the request under g that is the first to go. g must weigh something.
func (g *cluster) victim() *cluster {
	if len(g.parts) == 0 {
		return g
	}
	var heaviest *cluster
	senior := g.bytes / seniorPart
	for _, part := range g.parts {
		switch {
		case part.bytes <= senior:
			senior -= part.bytes
		case len(part.parts) == 0: // requests that are alike go oldest first
			return part
		case heaviest == nil || part.bytes > heaviest.bytes:
			heaviest, senior = part, 0
		}
	}
	return heaviest.victim()
}

// crowding is how much is kept already of the kind that the traits below g describe: the mean over its clusters.
func (g *cluster) crowding(traits []byte) (bytes, requests int64) {
	for _, trait := range traits {
		i := slices.IndexFunc(g.parts, func(part *cluster) bool { return part.trait == trait })
		if i < 0 {
			break
		}
		g = g.parts[i]
		bytes, requests = bytes+g.bytes, requests+g.requests
	}
	return bytes / int64(len(traits)), requests / int64(len(traits))
}

// traitsOf returns what tells r from others of its rank, broadest first:
// each byte of its sender's address, then its shape.
func traitsOf(r *event.Request) []byte {
	traits := make([]byte, 4) // of a sender that is not known
	if address := apparentSender(r); address.Is4() {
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
