package wal

import (
	"errors"
	"reflect"
	"testing"

	"holdfast/internal/event"
)

// FuzzDecoders checks that any bytes are either refused or come back the same when written again.
func FuzzDecoders(f *testing.F) {
	g := openFixture(f)
	for _, space := range []byte{spaceRequest, spaceDelivery, spaceAttempt} {
		for row, err := range g.under(newKey(space)) {
			g.ok(err)
			f.Add(string(row.value))
		}
	}
	f.Add(g.head.last.String())
	f.Add(event.DeliveryID{Request: g.head.last, N: 7}.String())

	f.Fuzz(func(t *testing.T, input string) {
		roundTrip(t, input, func(b []byte) (*event.Request, error) { return decodeRequest(event.ID{}, b) }, encodeEnvelope)
		roundTrip(t, input, func(b []byte) (*event.Delivery, error) {
			d, err := decodeDelivery(event.DeliveryID{}, b)
			_, _, _, _ = d.State.String(), d.Stage.String(), d.Safety.String(), d.Last.Decision.String()
			return &d, err
		}, encodeDelivery)
		roundTrip(t, input, func(b []byte) (*event.Attempt, error) {
			in := decoder{rest: string(b)}
			a := decodeAttempt(&in)
			return &a, in.err
		}, encodeAttempt)
		if id, err := event.ParseID(input); err == nil && id.String() != input {
			t.Errorf("%q parsed as %s", input, id)
		}
		if id, err := event.ParseDeliveryID(input); err == nil && id.String() != input {
			t.Errorf("%q parsed as %s", input, id)
		}
	})
}

func roundTrip[T any](t *testing.T, input string, decode func([]byte) (*T, error), encode func(*encoder, *T)) {
	record, err := decode([]byte(input))
	if err != nil {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("a bad %T gives %v", record, err)
		}
		return
	}
	// The first writing may round a duration that is out of range.
	var copies [2]*T
	for i := range copies {
		var e encoder
		encode(&e, record)
		if record, err = decode(e); err != nil {
			t.Fatalf("a %T cannot be read back: %v", record, err)
		}
		copies[i] = record
	}
	if !reflect.DeepEqual(copies[0], copies[1]) {
		t.Errorf("%+v came back as %+v", copies[0], copies[1])
	}
}
