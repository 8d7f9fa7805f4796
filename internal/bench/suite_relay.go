//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"time"
)

const pullToken = "bench-pull-token-0123456789"

// relayed measures a load through two nodes: the one under load, and an inner one that pulls from it.
func (b *bench) relayed(l load) result {
	r := b.start(setup{destination: fmt.Sprintf("pull = true\ntoken = %q", pullToken)})
	defer r.stop()
	const innerAddress = "127.0.0.1:18082"
	file := r.write("inner.toml", fmt.Appendf(nil, `data_dir = "inner"
listen = %q
admin.listen = "127.0.0.1:18083"
sources.edge = {provider = "github", secret = %q, pull = {url = "http://%s/pull/d0", token = %q}}
connections.app = {source = "edge", destination = "app"}
[destinations.app]
%s`, innerAddress, secret, gatewayAddress, pullToken, toSink(64)))
	inner := &process{address: innerAddress, log: filepath.Join(r.dir, "inner.log"), argv: []string{b.binary, "serve", "-c", file}}
	inner.start()
	defer inner.kill()
	return r.measure(func() { r.send(l) })
}

func (b *bench) relay() {
	var shares, rates []float64
	for range b.rounds {
		flatOut := load{duration: 8 * time.Second}
		rate := b.relayed(flatOut).deliveryRate
		rates, shares = append(rates, rate), append(shares, rate/b.once(setup{}, flatOut).deliveryRate)
	}
	report("two nodes", "%.2f of direct delivery (%.2f to %.2f): %.0f/s", median(shares), quantile(shares, 0), quantile(shares, 1), median(rates))
	trickle := load{rate: 20, duration: 5 * time.Second}
	report("an idle relay", "adds %.1f ms at p50", median(b.relayed(trickle).deliveryMillis)-median(b.once(setup{}, trickle).deliveryMillis))
}
