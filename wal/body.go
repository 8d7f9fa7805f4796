package wal

import (
	"fmt"
	"sync"

	"holdfast/internal/event"

	"github.com/klauspost/compress/s2"
)

// A body is compressed once, by the goroutine that received it. A small one
// lives in its request's value; a larger one in chunks, so that listing
// requests never reads it and no batch grows with it.
const (
	maxInlineBody = 64 << 10
	chunkSize     = 1 << 20
)

var compressBuffers = sync.Pool{New: func() any { return new([]byte) }}

func compress(buffer *[]byte, plain []byte) []byte {
	*buffer = s2.Encode((*buffer)[:cap(*buffer)], plain)
	return *buffer
}

func chunksKey(body event.ID) key  { return newKey(spaceBody).request(body) }
func stagingPrefix() key           { return metaKey("staging") }
func stagingKey(body event.ID) key { return stagingPrefix().request(body) }

// stageBody writes all but the last chunk of r's body ahead of the request, and
// leaves the last in buffer. The request's own fsync covers them; without it, they are
// swept at the next start.
func (s *Store) stageBody(r *event.Request, buffer *[]byte) error {
	rest := r.Body
	r.Size = 0
	for n := uint32(0); len(rest) > chunkSize; n++ {
		chunk := compress(buffer, rest[:chunkSize])
		err := s.apply(func(tx *txn) error {
			if n == 0 {
				if err := tx.checkBacklog(r); err != nil {
					return err
				}
				r.BodyKey = tx.newID()
				if s.intake.staged == nil {
					s.intake.staged = map[event.ID]*event.Request{}
				}
				s.intake.staged[r.BodyKey] = r
				tx.set(stagingKey(r.BodyKey), nil)
			}
			tx.set(chunksKey(r.BodyKey).number(n), chunk)
			return nil
		})
		if err != nil {
			return err
		}
		rest, r.Size = rest[chunkSize:], r.Size+int64(len(chunk))
	}
	compress(buffer, rest)
	return nil
}

// finishBody stores what stageBody left, and returns the part that belongs in the request's value.
func (tx *txn) finishBody(r *event.Request, last []byte) (inline []byte) {
	r.Size += int64(keysAndEnvelope + r.HeadSize() + len(last))
	if len(r.Body) <= maxInlineBody {
		return last
	}
	if r.BodyKey.IsZero() {
		r.BodyKey = r.ID
	} else {
		tx.endStaging(r.BodyKey)
	}
	tx.set(chunksKey(r.BodyKey).number(uint32((len(r.Body)-1)/chunkSize)), last)
	return nil
}

// dropStaged deletes the chunks, if any, of a body whose request was never stored.
func (tx *txn) dropStaged(body event.ID) {
	if !body.IsZero() {
		tx.deleteRange(chunksKey(body), chunksKey(body).end())
		tx.endStaging(body)
	}
}

func (tx *txn) endStaging(body event.ID) {
	tx.delete(stagingKey(body))
	delete(tx.store.intake.staged, body)
}

func (tx *txn) sweepStagedBodies() error {
	for row, err := range tx.under(stagingPrefix()) {
		if err != nil {
			return err
		}
		tx.dropStaged(lastRequest(row.key))
	}
	return nil
}

// Load returns a request with its body. reserve, if not nil, sees the
// request before its body is read, and may refuse.
func (r reader) Load(id event.ID, reserve func(*event.Request) error) (request *event.Request, err error) {
	err = r.get(requestKey(id), func(value []byte) (err error) {
		if request, err = r.decodeRequest(id, value); err != nil {
			return err
		}
		if reserve != nil {
			if err := reserve(request); err != nil {
				return err
			}
		}
		_, inline := splitRequest(value)
		request.Body, err = r.body(request, inline)
		return err
	})
	if err != nil {
		return nil, err // never a request that lacks its body
	}
	return request, nil
}

func (r reader) body(request *event.Request, inline []byte) (_ []byte, err error) {
	if request.BodyDropped {
		return nil, nil
	}
	body := make([]byte, 0, request.BodySize)
	if request.BodyKey.IsZero() {
		body, err = expand(body, inline)
	} else {
		for row, scanErr := range r.under(chunksKey(request.BodyKey)) {
			if scanErr != nil {
				return nil, scanErr
			}
			if body, err = expand(body, row.value); err != nil {
				break
			}
		}
	}
	if err != nil || len(body) != request.BodySize {
		return nil, fmt.Errorf("body of %s: %w", request.ID, ErrDamaged)
	}
	return body, nil
}

// expand appends a compressed chunk to body, within its capacity.
func expand(body, chunk []byte) ([]byte, error) {
	size, err := s2.DecodedLen(chunk)
	if err != nil || size > cap(body)-len(body) {
		return body, ErrDamaged
	}
	_, err = s2.Decode(body[len(body):len(body)+size], chunk)
	return body[:len(body)+size], err
}
