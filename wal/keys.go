// Package wal is the durable log of requests, and the indexes over it.
//
// # Keys
//
// Numbers are big-endian, a request ID is 12 bytes and a delivery ID 16, so
// keys sort by arrival. Names never hold a NUL.
//
//	a delivery number       an attempt other than the latest
//	b body chunk            1 MiB of a large body, S2-compressed
//	d delivery              a delivery and its latest attempt
//	e hash(key) source      the requests that came with an event ID or token, newest first
//	e hash(key) source 0 mark           a dedupe record for which that list had no more room
//	h hash(order key)       the earliest pending delivery of an order key
//	j hash(event ID) request            a rejected request that names the event ID
//	k class name 0 cause    a bucket's count, and a floor under its index
//	l request request       from a request to its duplicates, conflicts and recoveries
//	m name                  format version, hash key, head, bodies being staged
//	n space 0 key           notes of other packages
//	o hash(order key) delivery          the pending deliveries of an order key
//	r request                           envelope, headers and a small body
//	s class name 0 cause 0 delivery     the members of an indexed bucket
//	t destination 0 due delivery        when to attempt what
//	x delivery                          a transform's output
//
// An event that is delivered at once costs three keys: r, e and d. Its request
// names its connections, and a delivery without a d key is as new (see fresh.go).
//
// The small spaces that change with every batch lie together, between e and r,
// so that a flush makes one table of them.
//
// # What survives a crash
//
// One goroutine makes every change, in groups, and each group is one atomic
// batch that carries the counts with it. Append and Save return after the
// batch is fsynced. Other changes are synced within 80 ms. Pebble shows a
// batch to readers before its fsync, so lanes learn of work only from the
// writer, between groups.
package wal

import (
	"encoding/binary"

	"holdfast/internal/event"
	"holdfast/wal/internal/engine"
)

const (
	spaceAttempt   = 'a'
	spaceBody      = 'b'
	spaceDelivery  = 'd'
	spaceEvent     = 'e'
	spaceOrderHead = 'h'
	spaceRejected  = 'j'
	spaceCount     = 'k'
	spaceLink      = 'l'
	spaceMeta      = 'm'
	spaceNote      = 'n'
	spaceOrder     = 'o'
	spaceRequest   = 'r'
	spaceMember    = 's'
	spaceDue       = 't'
	spaceOutput    = 'x'
)

// layout gives the log's spaces tables of their own. Those then never overlap,
// and are not rewritten each time the scattered event index is compacted.
var layout = engine.Layout{
	Edges: []byte{spaceBody, spaceDelivery, spaceEvent, spaceEvent + 1, spaceRequest, spaceRequest + 1},
	Vital: []byte{spaceCount, spaceMeta, spaceNote},
}

// key is built by chaining; each step may append in place.
type key []byte

func newKey(space byte) key { return append(make(key, 0, 64), space) }

func (k key) request(id event.ID) key          { return id.Append(k) }
func (k key) delivery(id event.DeliveryID) key { return k.request(id.Request).number(id.N) }
func (k key) number(n uint32) key              { return binary.BigEndian.AppendUint32(k, n) }
func (k key) name(s string) key                { return append(append(k, s...), 0) }
func (k key) text(s string) key                { return append(k, s...) }

// end returns the first key after all those that start with k.
func (k key) end() key {
	end := append(key(nil), k...)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

func metaKey(name string) key             { return newKey(spaceMeta).text(name) }
func requestKey(id event.ID) key          { return newKey(spaceRequest).request(id) }
func deliveryKey(id event.DeliveryID) key { return newKey(spaceDelivery).delivery(id) }
func outputKey(id event.DeliveryID) key   { return newKey(spaceOutput).delivery(id) }
func linkKey(from, to event.ID) key       { return newKey(spaceLink).request(from).request(to) }

func attemptKey(id event.DeliveryID, number int) key {
	return newKey(spaceAttempt).delivery(id).number(uint32(number))
}

// lastRequest reads the request ID that k ends with.
func lastRequest(k []byte) event.ID {
	return event.ReadID(k[len(k)-event.IDSize:])
}

// lastDelivery reads the delivery ID that k ends with.
func lastDelivery(k []byte) event.DeliveryID {
	return event.DeliveryID{Request: lastRequest(k[:len(k)-4]), N: binary.BigEndian.Uint32(k[len(k)-4:])}
}
