package wal

import (
	"encoding/binary"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/webhook"
)

// encoder appends a record's fields: varints, and text behind its length.
type encoder []byte

func (e *encoder) uint(n uint64) { *e = binary.AppendUvarint(*e, n) }
func (e *encoder) int(n int64)   { *e = binary.AppendVarint(*e, n) }

func (e *encoder) text(s string) {
	e.uint(uint64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) flags(bits ...bool) {
	var n uint64
	for i, set := range bits {
		if set {
			n |= 1 << i
		}
	}
	e.uint(n)
}

func (e *encoder) time(t time.Time) {
	if t.IsZero() {
		e.int(0)
		return
	}
	e.int(t.UnixMicro())
}

func (e *encoder) duration(d time.Duration) { e.int(d.Microseconds()) }

func (e *encoder) id(id event.ID) {
	e.uint(id.Seq)
	e.uint(uint64(id.Boot))
}

func (e *encoder) delivery(id event.DeliveryID) {
	e.id(id.Request)
	e.uint(uint64(id.N))
}

func (e *encoder) headers(headers webhook.Headers) {
	e.uint(uint64(len(headers)))
	for _, h := range headers {
		e.text(h.Name)
		e.text(h.Value)
	}
}

// decoder reads what encoder wrote. It works on a string so that all of a
// record's text shares one allocation. After a fault every field reads as zero.
type decoder struct {
	rest string
	err  error
}

func (d *decoder) fail() { d.rest, d.err = "", ErrDamaged }

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count reads how many items follow, each of which takes at least a byte.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	n := d.count()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) flags(bits ...*bool) {
	n := d.uint()
	for i, bit := range bits {
		*bit = n&(1<<i) != 0
	}
}

func (d *decoder) time() time.Time {
	if micros := d.int(); micros != 0 {
		return time.UnixMicro(micros)
	}
	return time.Time{}
}

func (d *decoder) duration() time.Duration { return time.Duration(d.int()) * time.Microsecond }
func (d *decoder) id() event.ID            { return event.ID{Seq: d.uint(), Boot: uint32(d.uint())} }
func (d *decoder) delivery() event.DeliveryID {
	return event.DeliveryID{Request: d.id(), N: uint32(d.uint())}
}

func (d *decoder) headers() webhook.Headers {
	n := d.count()
	if n == 0 {
		return nil
	}
	headers := make(webhook.Headers, n)
	for i := range headers {
		headers[i] = webhook.Header{Name: d.text(), Value: d.text()}
	}
	return headers
}
