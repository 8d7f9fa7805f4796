package ops

import (
	"bytes"
	"context"
	"io"
	"sync"

	"holdfast/internal/wire"
	"holdfast/wal/query"
)

// Download is a body to be sent, which may be large. It must be closed.
type Download struct {
	io.Reader
	Size int
	done func() // gives back its share of memory, or closes its body
}

// Close implements io.Closer.
func (d Download) Close() error {
	d.done()
	return nil
}

// RequestBody returns a request's whole body, as it came.
func (s *Service) RequestBody(_ context.Context, id string) (Download, error) {
	r, err := s.request(id)
	if err != nil {
		return Download{}, err
	}
	if r.BodyDropped {
		return Download{}, wire.Errorf(wire.CodeNotFound, "the body of %s was not kept", r.ID)
	}
	body, err := s.o.Store.OpenBody(r)
	if err != nil {
		return Download{}, stored(id, err)
	}
	return Download{body, r.BodySize, func() { _ = body.Close() }}, nil // closing cannot fail
}

// DeliveryBody returns the body that a delivery sends: its transform's output, or else its request's.
func (s *Service) DeliveryBody(ctx context.Context, id string) (Download, error) {
	r, d, err := s.loadDelivery(id)
	if err != nil {
		return Download{}, err
	}
	if !d.Transformed {
		return s.RequestBody(ctx, id)
	}
	// An output is stored in one piece, and is seldom much larger than its request.
	done, err := query.Turn(ctx, r.BodySize)
	if err != nil {
		return Download{}, err
	}
	_, body, err := s.o.Store.Output(d.ID)
	if done = sync.OnceFunc(done); err != nil || len(body) <= wire.ShownBody {
		done()
	}
	return Download{bytes.NewReader(body), len(body), done}, stored(id, err)
}
