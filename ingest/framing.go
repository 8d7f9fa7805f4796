package ingest

import (
	"bytes"
	"slices"
	"sync"
)

// framing hands fasthttp one request at a time, and keeps the start of its head.
// fasthttp shows neither a head that it cannot parse nor the bytes that it has read
// beyond one, and both are needed to turn a request away under its source.
type framing struct {
	part     part
	left     int // bytes of a sized body
	line     int // how many bytes the current line has, other than CRs
	early    int // bytes of the body that were handed over before its size was known
	*buffers     // nil while the connection is idle
}

// part is the part of a request that comes next.
type part uint8

const (
	beforeHead part = iota // empty lines may come first
	inHead
	afterHead // the handler has yet to say what body there is
	inSizedBody
	inChunks
)

type buffers struct {
	head  []byte // the first usualHead bytes of the current head
	ahead []byte // read from the socket; from next on, not yet handed over
	next  int
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (f *framing) takeBuffers() {
	if f.buffers == nil {
		f.buffers = spareBuffers.Get().(*buffers)
	}
}

// unread returns what the sender has sent and fasthttp has not seen.
func (f *framing) unread() []byte {
	if f.buffers == nil {
		return nil
	}
	return f.ahead[f.next:]
}

func (f *framing) headText() string {
	if f.buffers == nil {
		return ""
	}
	return string(f.head)
}

// keep adds data to what is unread.
func (f *framing) keep(data []byte) {
	if f.takeBuffers(); f.next == len(f.ahead) {
		f.ahead, f.next = f.ahead[:0], 0
	}
	f.ahead = append(f.ahead, data...)
}

// pass returns how much of data, which is not empty, fasthttp gets in a read that has room for so many bytes.
func (f *framing) pass(data []byte, room int) int {
	switch f.part {
	case beforeHead, inHead:
		n := f.toEmptyLine(data)
		f.takeBuffers()
		f.head = append(f.head, data[:min(n, usualHead-len(f.head))]...)
		return n
	case afterHead: // fasthttp asks for a body's first byte before it calls the handler
		f.early++
		return 1
	case inSizedBody:
		n := min(len(data), max(f.left, 1))
		f.left -= n
		return n
	case inChunks:
		// The chunks end with an empty line. A read past fasthttp's buffer stays within one chunk.
		if room <= usualHead {
			return f.toEmptyLine(data)
		}
	}
	return len(data)
}

// toEmptyLine returns where the first empty line in data ends, or else len(data).
func (f *framing) toEmptyLine(data []byte) int {
	for n := 0; ; {
		text, _, whole := bytes.Cut(data[n:], []byte("\n"))
		if f.line += len(bytes.TrimSuffix(text, []byte("\r"))); !whole {
			return len(data)
		}
		empty := f.line == 0
		n, f.line = n+len(text)+1, 0
		switch {
		case !empty && f.part == beforeHead:
			f.part = inHead
		case empty && f.part == inHead:
			f.part = afterHead
			return n
		case empty && f.part == inChunks:
			return n
		}
	}
}

func (f *framing) expectBody(size int) {
	if f.part, f.left = inSizedBody, size-f.early; size == chunked {
		f.part = inChunks
	}
}

func (f *framing) expectHead() {
	b := f.buffers
	if *f = (framing{}); b == nil {
		return
	}
	if b.head = b.head[:0]; b.next < len(b.ahead) {
		f.buffers = b
	} else if cap(b.ahead) <= 2*usualHead {
		spareBuffers.Put(b)
	}
}

// rewind makes a head that has filled the usual buffer readable again.
func (f *framing) rewind() {
	*f = framing{buffers: &buffers{ahead: slices.Concat(f.head, f.unread())}}
}
