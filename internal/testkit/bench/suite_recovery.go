//go:build linux

package main

import (
	"time"

	"holdfast/internal/wire"
)

func (b *bench) recovery() {
	floor := func() float64 { return b.once(setup{floor: true}, load{duration: 5 * time.Second}).deliveryRate }
	share := func(name string, ours func() float64) { b.share(name, "the floor", ours, floor) }
	share("retry of 50,000 dead letters", func() float64 { return b.drainDead(wire.Retry, 50_000, 0) })
	share("replay of 50,000 dead letters", func() float64 { return b.drainDead(wire.Replay, 50_000, 0) })
	share("100,000 after resume", func() float64 {
		r := b.start(setup{})
		defer r.stop()
		must(r.admin.PauseAll(ctx))
		r.send(load{count: 100_000})
		return r.measure(func() { must(r.admin.ResumeAll(ctx)) }).deliveryRate
	})
	b.compare("filter and transform", setup{
		connection: `filter = '.body.action == "updated"'` + "\n" +
			`transform = '{seq: .body.seq, what: .body.action}'`,
		transformed: true,
	}, load{duration: 10 * time.Second})
	report("a job at 500/s", "%.1f/s", b.drainDead(wire.Retry, 5000, 500))
	report("a destination at 500/s", "%.1f/s",
		b.once(setup{destination: toSink(64) + "rate = 500"}, load{count: 5000}).deliveryRate)
}

func (r *rig) fillWithDead(n int) {
	dead := func() int64 { return must(r.admin.Status(ctx)).Deliveries[wire.Dead] }
	before := dead()
	r.sinkStatus.Store(400)
	r.send(load{count: n})
	await("the dead letters", func() bool { return dead() == before+int64(n) })
	r.sinkStatus.Store(0)
}

// drainDead returns the deliveries a second, counted from the job's submission.
func (b *bench) drainDead(kind wire.Kind, n int, rate float64) float64 {
	r := b.start(setup{})
	defer r.stop()
	r.fillWithDead(n)
	return r.measure(func() {
		must(r.admin.Submit(ctx, wire.Submission{Kind: kind, Filter: wire.Filter{State: wire.Dead}, Rate: &rate}))
	}).deliveryRate
}

func (b *bench) backlog() {
	for _, n := range []int{100_000, 1_000_000} {
		r := b.start(setup{})
		must(r.admin.PauseAll(ctx))
		r.send(load{count: n})
		filling := r.megabytes("VmHWM")
		rate := r.measure(func() { must(r.admin.ResumeAll(ctx)) }).deliveryRate
		r.stop()
		report("a backlog", "of %d: %d MB at most while it grew, %d MB while it drained at %.0f/s",
			n, filling, r.peakMB, rate)
	}
}
