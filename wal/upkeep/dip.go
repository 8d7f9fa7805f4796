package upkeep

import "time"

// dipGrace is how long another program must have held space before history is removed to make up for it.
const dipGrace = 30 * time.Second

// dips remembers how much of the disk other programs have left over the last dipGrace.
// The store's own writes do not change that figure, so they are answered at once.
type dips struct {
	left []spaceLeft // falling, so the first is the most; the last is the latest
}

type spaceLeft struct {
	bytes int64
	until time.Duration // on the uptime
}

// note takes in a measurement, and returns how much other programs have taken only lately.
func (d *dips) note(r room, now time.Duration) (taken int64) {
	if r.Total == 0 {
		return 0
	}
	bytes := r.Used + r.Free
	if d.left == nil { // a shortage that is found at the start may be as brief as any
		short := max(r.margin()-r.aboveReserve, 0)
		// the margin grows with the space
		d.left = []spaceLeft{{bytes: bytes + short + short/(marginsInCapacity-1) + 1}}
	}
	d.left[len(d.left)-1].until = now
	for len(d.left) > 0 && d.left[len(d.left)-1].bytes <= bytes {
		d.left = d.left[:len(d.left)-1]
	}
	d.left = append(d.left, spaceLeft{bytes, now})
	for now-d.left[0].until >= dipGrace {
		d.left = d.left[1:]
	}
	return d.left[0].bytes - bytes
}
