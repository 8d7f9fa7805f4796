//go:build linux

package main

import (
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"holdfast/internal/testkit/natstest"
)

const pullToken = "bench-pull-token-0123456789"

func (b *bench) relay() {
	flatOut := load{duration: 8 * time.Second}
	share := func(name string, ours func() float64) {
		b.share(name, "direct delivery", ours, func() float64 { return b.once(setup{}, flatOut).deliveryRate })
	}
	share("two nodes", func() float64 { return b.relayed(flatOut).deliveryRate })
	share("publishing to JetStream", func() float64 { return b.published(flatOut) })
	share("two nodes with JetStream between", func() float64 {
		url, _, stop := b.startStream()
		defer stop()
		destination := fmt.Sprintf("url = %q", url)
		return b.throughInner(destination, destination+", consumer = 'inner'", flatOut).deliveryRate
	})
	trickle := load{rate: 20, duration: 5 * time.Second}
	report("an idle relay", "adds %.1f ms at p50",
		median(b.relayed(trickle).deliveryMillis)-median(b.once(setup{}, trickle).deliveryMillis))
}

func (b *bench) relayed(l load) result {
	return b.throughInner(fmt.Sprintf("pull = true\ntoken = %q", pullToken),
		fmt.Sprintf("url = 'http://%s/pull/d0', token = %q", gatewayAddress, pullToken), l)
}

// throughInner measures a load through two nodes: one with this destination, and an inner one that pulls.
func (b *bench) throughInner(destination, pull string, l load) result {
	r := b.start(setup{destination: destination})
	defer r.stop()
	const innerAddress = "127.0.0.1:18082"
	file := r.write("inner.toml", fmt.Appendf(nil, `data_dir = "inner"
listen = %q
admin.listen = "127.0.0.1:18083"
sources.edge = {provider = "github", secret = %q, pull = {%s}}
connections.app = {source = "edge", destination = "app"}
[destinations.app]
%s`, innerAddress, secret, pull, toSink(64)))
	inner := &process{address: innerAddress, log: file + ".log", argv: []string{b.binary, "serve", "-c", file}}
	inner.start()
	defer inner.kill()
	return r.measure(func() { r.send(l) })
}

// published returns how many events a second reach the stream.
func (b *bench) published(l load) float64 {
	url, stream, stop := b.startStream()
	defer stop()
	r := b.start(setup{destination: fmt.Sprintf("url = %q", url)})
	defer r.stop()
	began := time.Now()
	r.send(l)
	acked := uint64(r.ledger.snapshot().acked)
	await("the stream to hold every event", func() bool { return must(stream.Info(ctx)).State.Msgs >= acked })
	return float64(acked) / time.Since(began).Seconds()
}

// startStream runs a NATS server in this process. url names a subject of its one stream.
func (b *bench) startStream() (url string, stream jetstream.Stream, stop func()) {
	dir := must(os.MkdirTemp(b.dir, ""))
	s := must(natstest.Serve(dir))
	conn := must(nats.Connect(s.ClientURL()))
	settings := jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks"}}
	return s.ClientURL() + "/hooks", must(must(jetstream.New(conn)).CreateStream(ctx, settings)), func() {
		conn.Close()
		natstest.Stop(s)
		check(os.RemoveAll(dir))
	}
}
