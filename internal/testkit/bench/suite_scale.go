//go:build linux

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"holdfast/ui/api"
)

// scale times each way of reading with 10,000 requests stored, and with many.
func (b *bench) scale() {
	small, large := b.readings(10_000), b.readings(b.stored)
	report("stored", "%10d %10d", 10_000, b.stored)
	for i := range small {
		report(small[i].name, "%10.1f %10.1f", small[i].value, large[i].value)
	}
}

type reading struct {
	name  string
	value float64
}

func timed(times int, act func()) float64 {
	took := make([]float64, times)
	for i := range took {
		began := time.Now()
		act()
		took[i] = millis(time.Since(began))
	}
	return median(took)
}

func (b *bench) readings(stored int) (readings []reading) {
	r := b.start(setup{})
	defer r.stop()
	// The few dead and the few pending lie at opposite ends of the many delivered.
	r.fillWithDead(100)
	r.ledger.forgive()
	r.measure(func() { r.send(load{count: stored / 2}) })
	middle := time.Now().Format(time.RFC3339Nano)
	r.measure(func() { r.send(load{count: stored/2 - 200}) })
	must(r.admin.PauseAll(ctx))
	r.send(load{count: 100})
	time.Sleep(2 * time.Second)

	add := func(name string, act func()) { readings = append(readings, reading{name + ", ms", timed(9, act)}) }
	get := r.browser()
	event := eventID(stored / 3)
	for _, call := range [][2]string{
		{"newest page", "/requests"}, {"page by time", "/requests?until=" + strings.ReplaceAll(middle, "+", "%2B")},
		{"pending", "/deliveries?state=pending"}, {"dead", "/deliveries?state=dead"},
		{"trace", "/trace?id=" + event}, {"status", "/status"}, {"a slice of a search", "/requests?contains=nowhere"},
	} {
		add("API "+call[0], func() { get(api.Prefix + call[1]) })
	}
	for _, page := range []string{
		"/", "/requests", "/dead", "/deliveries?state=pending", "/find?q=" + event, "/flow", "/jobs",
		"/requests?contains=nowhere",
	} {
		add("console "+strings.TrimSuffix(page, event), func() { get(page) })
	}
	add("/metrics", func() { get("/metrics") })
	commands := []string{"status", "requests list", "deliveries list --state dead", "requests show " + event}
	for _, command := range commands {
		add("holdfast "+strings.TrimSuffix(command, event), func() {
			args := append(strings.Fields(command), "-c", filepath.Join(r.dir, "holdfast.toml"))
			check(exec.Command(b.binary, args...).Run())
		})
	}

	must(r.admin.ResumeAll(ctx))
	rate := r.measure(func() { r.send(load{duration: 10 * time.Second}) }).ackRate
	var starts []float64
	for range 3 {
		r.send(load{count: 20_000})
		r.kill()
		starts = append(starts, millis(r.start()))
	}
	return append(readings, reading{"ingest, a second", rate}, reading{"start after a kill, ms", median(starts)},
		reading{"peak MB", float64(r.peakMB)})
}
