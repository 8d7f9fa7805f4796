//go:build linux

package main

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// compare alternates Holdfast with the floor, and reports the round with the median share.
func (b *bench) compare(name string, s setup, l load) {
	type round struct{ ours, floor run }
	share := func(r round) float64 { return r.ours.deliveryRate / r.floor.deliveryRate }
	var rounds []round
	for range b.rounds {
		rounds = append(rounds, round{b.once(s, l), b.once(setup{floor: true, bodies: s.bodies}, l)})
	}
	slices.SortFunc(rounds, func(x, y round) int { return cmp.Compare(share(x), share(y)) })
	r := rounds[len(rounds)/2]
	report(name, "%.2f of the floor (%.2f to %.2f): %.0f/s against %.0f/s; ack p99 %.1f ms against %.1f; "+
		"%.0f µs CPU an event; %d MB; %.1f bytes written a byte; %d refused",
		share(r), share(rounds[0]), share(rounds[len(rounds)-1]), r.ours.deliveryRate, r.floor.deliveryRate,
		quantile(r.ours.ackMillis, 0.99), quantile(r.floor.ackMillis, 0.99),
		r.ours.cpuMicros, r.ours.peakMB, r.ours.writeFactor, r.ours.refused)
}

// share is compare for any two rates.
func (b *bench) share(name, baseName string, ours, base func() float64) {
	var shares, rates []float64
	for range b.rounds {
		rate := ours()
		rates, shares = append(rates, rate), append(shares, rate/base())
	}
	report(name, "%.2f of %s (%.2f to %.2f): %.0f/s",
		median(shares), baseName, quantile(shares, 0), quantile(shares, 1), median(rates))
}

func (b *bench) core() {
	b.compare("2 KiB bodies", setup{}, load{duration: 15 * time.Second})
	if b.corpus != "" {
		b.compare("corpus", setup{bodies: corpus(b.corpus)}, load{duration: 15 * time.Second})
	}
	b.compare("256 KiB bodies", setup{bodies: synthetic(256 << 10)}, load{duration: 10 * time.Second})
	b.compare("one connection", setup{}, load{connections: 1, duration: 5 * time.Second})

	steady := load{rate: 300, duration: 5 * time.Second}
	ours := median(b.once(setup{}, steady).deliveryMillis)
	floor := median(b.once(setup{floor: true}, steady).deliveryMillis)
	report("receipt to delivery at 300/s", "p50 %.2f ms against %.2f: %.2f times the floor's", ours, floor, ours/floor)
	b.idle()
	b.kills()
}

func (b *bench) long() { b.compare("2 KiB bodies for 90 s", setup{}, load{duration: 90 * time.Second}) }

func (b *bench) idle() {
	r := b.start(setup{})
	defer r.stop()
	time.Sleep(5 * time.Second)
	before := r.bytesWritten()
	time.Sleep(15 * time.Second)
	report("idle", "%d MB; %d bytes written in 15 s", r.megabytes("VmRSS"), r.bytesWritten()-before)
}

func (b *bench) kills() {
	r := b.start(setup{})
	defer r.stop()
	got := r.measure(func() {
		var sending sync.WaitGroup
		sending.Go(func() { r.send(load{duration: 15 * time.Second}) })
		for range 10 {
			time.Sleep(time.Second)
			r.kill()
			r.start()
		}
		sending.Wait()
	})
	report("ten kills under load", "%d acknowledged, %d missing, %d corrupt, %d repeated",
		got.acked, got.owed, got.corrupt, got.repeats)
}

func (b *bench) shapes() {
	short := load{duration: 5 * time.Second}
	b.compare("200 B bodies", setup{bodies: synthetic(200)}, short)
	b.compare("32 KiB bodies", setup{bodies: synthetic(32 << 10)}, short)
	b.compare("25 MB bodies, 4 connections", setup{bodies: synthetic(25_000_000)},
		load{connections: 4, duration: short.duration})
	b.compare("1,000 connections", setup{}, load{connections: 1000, duration: short.duration})
	b.compare("200 sources and destinations", setup{sources: 200}, short)
	b.compare("fan-out to 10", setup{fanOut: 10}, load{count: 20_000})
	b.compare("TLS in and out", setup{tls: true}, short)
	b.compare("order_by, a key for each event", setup{connection: "order_by = '.body.seq'"}, short)

	oneKey := b.once(setup{connection: "order_by = '.body.action'"}, load{count: 5000})
	report("order_by, one key", "%.0f/s", oneKey.deliveryRate)
	slow := b.once(setup{sinkDelay: 100 * time.Millisecond}, load{count: 5000})
	report("a destination that takes 100 ms", "%.0f/s of the 640 that 64 at once allow; acknowledged at %.0f/s",
		slow.deliveryRate, slow.ackRate)
}
