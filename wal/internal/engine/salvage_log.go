package engine

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// A WAL is blocks of 32 KiB, which hold chunks, which make up batches. Pebble's own reader stops at the first
// bad chunk. A chunk's header is its checksum (4 bytes), length (2), type (1), the log's number (4), and how
// much of the file had been synced before it (8).
const (
	logBlockSize    = 32 << 10
	chunkHeaderSize = 19

	fullChunk, firstChunk, middleChunk, lastChunk = 9, 10, 11, 12
)

// loggedBatch holds the changes with the sequence numbers from first up to but not including end.
type loggedBatch struct {
	first, end uint64
	repr       []byte
	afterHole  bool
}

// salvageLog returns the whole batches of a WAL. damaged says that a bad
// chunk had been synced, so that it is not a write that a crash cut short.
func salvageLog(data []byte, number uint64) (batches []loggedBatch, damaged bool) {
	var repr []byte // nil between batches
	firstBad, hole := len(data), false
	syncs, lastSynced := -1, uint64(0) // since the first good chunk after that
	for at := 0; at < len(data); {
		block := data[at:min(len(data), at-at%logBlockSize+logBlockSize)]
		if len(block) < chunkHeaderSize {
			at += len(block)
			continue
		}
		size, kind := min(chunkHeaderSize+int(binary.LittleEndian.Uint16(block[4:])), len(block)), block[6]
		// The file may be a reused one, with chunks of an older log behind the end.
		if kind < fullChunk || kind > lastChunk || binary.LittleEndian.Uint32(block[7:]) != uint32(number) ||
			!isChecksum(block, crc32.Checksum(block[6:size], castagnoli)) {
			firstBad, hole, repr = min(firstBad, at), true, nil
			at += size
			continue
		}
		// Pebble understates what is synced, by more as the file grows. But the figure rises with each
		// fsync, and the second to end after a chunk was written must have begun after that too.
		if synced := binary.LittleEndian.Uint64(block[11:]); firstBad < at {
			if syncs < 0 || synced > lastSynced {
				syncs, lastSynced = syncs+1, synced
			}
			damaged = damaged || synced > uint64(firstBad) || syncs >= 2
		}
		at += size
		if kind == fullChunk || kind == firstChunk {
			repr = []byte{}
		} else if repr == nil {
			continue
		}
		if repr = append(repr, block[chunkHeaderSize:size]...); kind == firstChunk || kind == middleChunk {
			continue
		}
		if h, ok := batchrepr.ReadHeader(repr); ok {
			batches = append(batches, loggedBatch{uint64(h.SeqNum), uint64(h.SeqNum) + uint64(h.Count), repr, hole})
		}
		repr, hole = nil, false
	}
	return batches, damaged
}

// unflushed leaves out the batches of old WALs, which Pebble keeps for reuse, unless they lead up to the
// rest without a break: they would undo later changes. Tables hold the sequence numbers below flushed.
func unflushed(batches []loggedBatch, flushed uint64) []loggedBatch {
	for i, b := range slices.Backward(batches) {
		next := max(flushed, b.end)
		if i+1 < len(batches) {
			next = batches[i+1].first
		}
		if b.end != next && b.end <= flushed {
			return batches[i+1:]
		}
	}
	return batches
}
