package scheduler

import (
	"context"
	"reflect"
	"sync"

	"holdfast/internal/config"
	"holdfast/internal/provider"
	"holdfast/scheduler/transport"
)

// plan is a lane's part of one configuration. An attempt keeps the plan that it started with.
type plan struct {
	*config.Destination
	config  *config.Config
	carrier *carrier
	// usesRouter says that some of the lane's deliveries run jq. The lane's mu guards it.
	usesRouter bool
	signers    sync.Map // source name to *signer, made on first use
}

// carrier is a transport with the attempts that are using it.
type carrier struct {
	transport.Transport
	ctx    context.Context
	cancel context.CancelFunc
	users  sync.WaitGroup
}

func (s *Scheduler) newPlan(cfg *config.Config, destination *config.Destination, old *plan) *plan {
	p := &plan{Destination: destination, config: cfg}
	for _, c := range cfg.Connections {
		p.usesRouter = p.usesRouter || c.Destination == destination.Name && c.Rule.HasExpressions()
	}
	// Keeping the transport keeps its connections and its consumers' leases.
	if old != nil && reflect.DeepEqual(old.Destination, destination) {
		p.carrier = old.carrier
		return p
	}
	p.carrier = &carrier{Transport: s.newTransport(destination)}
	p.carrier.ctx, p.carrier.cancel = context.WithCancel(context.Background())
	return p
}

// retire closes a carrier that no lane hands out any more, once its attempts have finished.
func (s *Scheduler) retire(c *carrier) {
	c.cancel()
	s.running.Go(func() {
		if onDemand, ok := c.Transport.(transport.OnDemand); ok {
			onDemand.Drain()
		}
		c.users.Wait()
		c.Close()
	})
}

// signer signs one source's requests for one destination.
type signer struct {
	*provider.Signer
	secrets map[string]int // by fingerprint
}

// signer returns nil when the source is gone, or may not be signed for this
// destination. A delivery keeps its destination when its connection is pointed
// elsewhere, so signers go by source and not by connection.
func (p *plan) signer(sourceName string, hashKey []byte) *signer {
	if known, ok := p.signers.Load(sourceName); ok {
		return known.(*signer)
	}
	source := p.config.Sources[sourceName]
	if source == nil {
		return nil
	}
	options := provider.SignOptions{Mode: string(p.Sign), Secret: p.Secret}
	if p.pushesHTTP() {
		options.URL = p.URL.URL
	}
	made, err := provider.NewSigner(source.Verifier, options)
	if err != nil {
		return nil
	}
	s := &signer{made, make(map[string]int, len(source.Secrets))}
	for i, secret := range source.Secrets {
		s.secrets[provider.Fingerprint(hashKey, secret)] = i
	}
	p.signers.Store(source.Name, s)
	return s
}

func (p *plan) pushesHTTP() bool {
	return !p.Pull && (p.URL.URL.Scheme == "http" || p.URL.URL.Scheme == "https")
}

// relays reports whether another Holdfast may be reading, which verifies the original signature as of its arrival.
func (p *plan) relays() bool { return p.Pull || p.URL.URL.Scheme == "nats" }
