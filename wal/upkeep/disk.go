package upkeep

import (
	"fmt"
	"math"

	"holdfast/internal/config"
	"holdfast/internal/phrase"
	"holdfast/wal"
)

const (
	// The default reserve is a share of the disk, up to a size that holds any compaction.
	reservesInDisk    = 8
	maxDefaultReserve = 512 << 20

	// The margin is the headroom that upkeep maintains by removing finished
	// requests. It is also the notice that an operator gets when there are none left.
	marginsInCapacity = 8
)

// Disk is the state of the data folder. Sizes are in bytes.
type Disk struct {
	Used    int64 `json:"used"`
	Free    int64 `json:"free"`
	Total   int64 `json:"total"`
	MaxSize int64 `json:"max_size"` // 0 if there is none
	Reserve int64 `json:"reserve"`
	// Headroom is how much more fits before max_size or the reserve is reached.
	Headroom int64 `json:"headroom"`
	// Low says that room is running out, and not for finished requests, which would make way.
	Low bool `json:"low"`
	// Full says that requests are being refused. It implies Low.
	Full bool `json:"full"`
	// Refused is the backlogs of the sources that are refused to keep room for the others. It is never changed.
	Refused map[string]wal.Backlog `json:"-"`
}

// Assess judges a single measurement, taken from outside the server. A Keeper
// holds the margin while it has anything to remove, so half of it is Low.
func Assess(u wal.Usage, limits config.Storage) Disk {
	r := measureRoom(u, limits)
	return Disk{
		Used: r.Used, Free: r.Free, Total: r.Total, MaxSize: r.maxSize, Reserve: r.reserve,
		Headroom: max(r.headroom(), 0), Low: r.headroom() < r.margin()/2, Full: r.headroom() <= 0,
	}
}

// room is one measurement set against the limits.
type room struct {
	wal.Usage
	maxSize, reserve int64
	// Each is negative once its limit is passed.
	belowMaxSize, aboveReserve int64
	// dip is what other programs have taken of the disk within dipGrace.
	dip int64
}

// unlimited leaves room for sums.
const unlimited = math.MaxInt64 / 4

func measureRoom(u wal.Usage, limits config.Storage) room {
	r := room{Usage: u, maxSize: limits.MaxSize, reserve: limits.Reserve}
	r.belowMaxSize, r.aboveReserve = unlimited, unlimited
	if r.reserve == 0 {
		r.reserve = min(u.Total/reservesInDisk, maxDefaultReserve)
	}
	if r.maxSize > 0 {
		r.belowMaxSize = r.maxSize - (u.Used - u.Backup)
	}
	if u.Total > 0 {
		r.aboveReserve = u.Free - r.reserve
	}
	return r
}

func (r room) headroom() int64 { return min(r.belowMaxSize, r.aboveReserve) }

// margin is a share of how large the folder may grow.
func (r room) margin() int64 {
	capacity := max(r.Used+r.aboveReserve, r.reserve)
	if r.maxSize > 0 {
		capacity = min(capacity, r.maxSize)
	}
	return capacity / marginsInCapacity
}

// shortfall is how much to free. What a backup holds will come back without that.
func (r room) shortfall() int64 { return r.margin() - min(r.belowMaxSize, r.aboveReserve+r.Backup) }

// lasting is the room as it is once the dip has passed.
func (r room) lasting() room {
	r.aboveReserve, r.dip = r.aboveReserve+r.dip, 0
	return r
}

// stoppedByDip reports whether intake would go on but for the dip.
func (r room) stoppedByDip() bool { return r.slack() <= 0 && r.lasting().slack() > 0 }

// slack is how much may still be written while space is being freed.
func (r room) slack() int64 { return min(r.belowMaxSize+r.maxSize/16, r.aboveReserve+r.reserve/4) }

func (r room) refusal(kind error) error {
	if r.belowMaxSize < r.aboveReserve {
		return fmt.Errorf("%w: the data folder has reached storage.max_size (%s)", kind, phrase.Size(r.maxSize))
	}
	return fmt.Errorf("%w: the disk's free space is down to the reserve (%s)", kind, phrase.Size(r.reserve))
}
