package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
)

// OpenBody returns a reader of a request's body that holds one chunk of it at a time, and nothing
// of the store. It fails if retention takes a body of several chunks before the last has been read.
func (s *Store) OpenBody(r *Request) (io.Reader, error) {
	if r.BodySize <= chunkSize || r.BodyDropped {
		whole, err := s.Load(r.ID, nil)
		if err != nil {
			return nil, err
		}
		return bytes.NewReader(whole.Body), nil
	}
	body := &bodyReader{store: s, request: r}
	return body, body.readChunk()
}

type bodyReader struct {
	store         *Store
	request       *Request
	next          int // chunk
	chunk, unread []byte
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
	err := b.store.get(chunksKey(b.request.bodyKey).number(uint32(b.next)), func(value []byte) error {
		if size, err := s2.DecodedLen(value); err != nil || size != want {
			return ErrDamaged
		}
		chunk, err := s2.Decode(b.chunk, value)
		if err != nil {
			return ErrDamaged
		}
		b.chunk, b.unread, b.next = chunk, chunk, b.next+1
		return nil
	})
	if errors.Is(err, ErrNotFound) && b.store.stillStored(b.request) == nil {
		err = ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("body of %s: %w", b.request.ID, err)
	}
	return nil
}
