package upkeep

import (
	"holdfast/internal/config"
	"holdfast/wal"
)

// Assess judges a single measurement, taken from outside the server. A Keeper
// holds the margin while it has anything to remove, so half of it is Low.
func Assess(u wal.Usage, limits config.Storage) Disk {
	r := measureRoom(u, limits)
	return Disk{
		Used: r.Used, Free: r.Free, Total: r.Total, MaxSize: r.maxSize, Reserve: r.reserve,
		Headroom: max(r.headroom(), 0), Low: r.headroom() < r.margin()/2, Full: r.headroom() <= 0,
	}
}
