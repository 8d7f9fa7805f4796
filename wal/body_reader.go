package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"holdfast/internal/event"
)

// OpenBody returns a reader of a request's body that holds one chunk of it at a time, and nothing
// of the store. It gives the whole body even if the request is removed meanwhile, and must be closed.
func (s *Store) OpenBody(r *event.Request) (io.ReadCloser, error) {
	if r.BodySize <= chunkSize || r.BodyDropped || !s.sweep.bodies.join(r.ID) {
		whole, err := s.Load(r.ID, nil)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(whole.Body)), nil
	}
	body := &bodyReader{store: s, request: r, chunk: make([]byte, 0, chunkSize)}
	if err := body.readChunk(); err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return body, nil
}

type bodyReader struct {
	store         *Store
	request       *event.Request
	next          int // chunk
	chunk, unread []byte
	closing       sync.Once
}

func (b *bodyReader) Close() error {
	b.closing.Do(func() { b.store.sweep.bodies.leave(b.request.ID) })
	return nil
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		if b.next*chunkSize >= b.request.BodySize {
			return 0, io.EOF
		}
		if err := b.readChunk(); err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *bodyReader) readChunk() error {
	want := min(chunkSize, b.request.BodySize-b.next*chunkSize)
	decode := func(value []byte) error {
		chunk, err := expand(b.chunk, value)
		if err != nil || len(chunk) != want {
			return ErrDamaged
		}
		b.unread, b.next = chunk, b.next+1
		return nil
	}
	err := b.store.get(chunksKey(b.request.BodyKey).number(uint32(b.next)), decode)
	if errors.Is(err, ErrNotFound) {
		if value := b.store.sweep.bodies.rescued(b.request.ID, b.next); value != nil {
			err = decode(value)
		}
	}
	if errors.Is(err, ErrNotFound) && b.store.stillStored(b.request) == nil {
		err = ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("body of %s: %w", b.request.ID, err)
	}
	return nil
}
