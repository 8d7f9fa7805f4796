//go:build linux

package main

import (
	"sync"
	"time"
)

// tailPoll is how often the console's live tail asks at its most eager.
const tailPoll = 1500 * time.Millisecond

// tail compares ingest with and without a live tail, in short turns on one server so that drift hits both.
func (b *bench) tail() {
	r := b.start(setup{})
	defer r.stop()
	get := r.browser()
	rate := func(watched bool) float64 {
		var watching sync.WaitGroup
		defer watching.Wait()
		if watched {
			watching.Go(func() {
				time.Sleep(tailPoll / 2)
				get("/tail")
			})
		}
		return r.measure(func() { r.send(load{duration: tailPoll}) }).ackRate
	}
	var shares []float64
	for turn := range 7 * b.rounds {
		rates := map[bool]float64{}
		for _, watched := range [...]bool{turn%2 == 0, turn%2 != 0} {
			rates[watched] = rate(watched)
		}
		shares = append(shares, rates[true]/rates[false])
	}
	report("ingest under a live tail", "%.3f of ingest without (quartiles %.2f and %.2f)",
		median(shares), quantile(shares, 0.25), quantile(shares, 0.75))
}
