package console

import (
	"fmt"
	"strings"
	"time"

	"holdfast/internal/wire"
)

// chart is drawn one unit wide for each step and 100 high, and stretched by the page.
// What became of deliveries is stacked in bars, and what was accepted is a line over them.
type chart struct {
	Delivered, Retried, Dead, Accepted string // paths
	Tips                               []string
	Y                                  []int64 // from the top
	X                                  []string
}

// roundUp returns an even, round number that is at least n, so that its half labels the middle line.
func roundUp(n int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, step := range []int64{2, 4, 6, 8, 10, 12, 16} {
			if step*scale >= n {
				return step * scale
			}
		}
	}
}

func chartOf(stats wire.Stats, zone *time.Location) (c chart) {
	var top int64
	for _, s := range stats.Steps {
		top = max(top, s.Accepted, s.Delivered+s.Retried+s.Dead)
	}
	top = roundUp(top)
	c.Y = []int64{top, top / 2, 0}
	height := func(n int64) float64 { return 100 * float64(n) / float64(top) }
	var delivered, retried, dead, accepted strings.Builder
	for x, s := range stats.Steps {
		y := 100.0
		for _, part := range []struct {
			path *strings.Builder
			n    int64
		}{{&delivered, s.Delivered}, {&retried, s.Retried}, {&dead, s.Dead}} {
			if part.n > 0 {
				h := max(height(part.n), 1.5) // one dead letter among thousands must show
				fmt.Fprintf(part.path, "M%d.14 %.1fh.72v-%.1fh-.72z", x, y, h)
				y -= h
			}
		}
		if x < len(stats.Steps)-1 || s.Accepted > stats.Steps[x-1].Accepted { // a step that is still filling is no drop
			fmt.Fprintf(&accepted, " %d.5,%.1f", x, 100-height(s.Accepted))
		}
		c.Tips = append(c.Tips, fmt.Sprintf("%s: %d accepted, %d delivered, %d retried, %d dead",
			s.Start.In(zone).Format("Mon 15:04 MST"), s.Accepted, s.Delivered, s.Retried, s.Dead))
	}
	c.Delivered, c.Retried, c.Dead, c.Accepted = delivered.String(), retried.String(), dead.String(), accepted.String()
	layout := "15:04"
	if stats.Period == wire.Week {
		layout = "Mon 15:04"
	}
	const labels = 4
	for i := range labels {
		c.X = append(c.X, stats.Steps[i*len(stats.Steps)/labels].Start.In(zone).Format(layout+" MST"))
	}
	c.X = append(c.X, "now")
	return c
}
