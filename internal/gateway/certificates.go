package gateway

import (
	"slices"

	"holdfast/internal/listen"
	"holdfast/internal/wire"
)

// certificates describes every certificate that the gateway serves or presents.
func (g *Gateway) certificates() (all []wire.Certificate) {
	for _, file := range g.Config().Certificates {
		c := wire.Certificate{Name: file.Table, NotBefore: file.Leaf.NotBefore, NotAfter: file.Leaf.NotAfter}
		var err error
		if c.Replaced, err = file.Replaced(); err != nil {
			c.Error = err.Error()
		}
		all = append(all, c)
	}
	for _, l := range []*listen.Listener{g.ingestListener, g.adminListener} {
		for _, ordered := range l.Ordered() {
			c := wire.Certificate{Name: ordered.Domain, ACME: true}
			if ordered.Err != nil {
				c.Error = ordered.Err.Error()
			} else if ordered.Leaf != nil {
				c.NotBefore, c.NotAfter = ordered.Leaf.NotBefore, ordered.Leaf.NotAfter
			}
			// The listeners may share a domain, and then the one whose certificate is worse speaks for it.
			if i := slices.IndexFunc(all, func(other wire.Certificate) bool { return other.Name == c.Name }); i < 0 {
				all = append(all, c)
			} else if c.NotAfter.Before(all[i].NotAfter) {
				all[i] = c
			}
		}
	}
	return all
}
