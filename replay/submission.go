package replay

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/event"
	"holdfast/internal/wire"
	"holdfast/wal/query"
)

const (
	// DefaultRate is how many deliveries a second a retry or replay starts, unless told.
	DefaultRate = 50
	// MaxIDs is the most IDs in one Submission. A filter has no limit.
	MaxIDs = 100_000

	maxKeySize = 255
)

// Submission asks for a retry, replay or discard, of IDs or of what a filter
// matches. With IDs, the filter may still say which of their deliveries are meant.
type Submission struct {
	Kind       Kind
	IDs        []string // of requests or deliveries
	Filter     Filter
	Rate       *float64 // a second; 0 is no limit, nil the default
	Duplicates bool     // a replay by filter takes duplicates too
	Again      bool     // a replay by filter takes what it would leave out as SkipReplayed or SkipDelivered
	// AsOf and Counted are those of a Preview, and hold the job to what that counted.
	AsOf           time.Time
	Counted        string
	IdempotencyKey string
}

// rate checks the kind and its options, and returns the job's rate.
func (s *Submission) rate() (float64, error) {
	switch {
	case s.Kind != Retry && s.Kind != Replay && s.Kind != Discard:
		return 0, wire.Errorf(wire.CodeInvalid, "kind: %.64q is not retry, replay or discard", s.Kind)
	case s.Rate != nil && *s.Rate != 0 && !(*s.Rate >= 0.001 && *s.Rate <= 1e9):
		return 0, wire.Errorf(wire.CodeInvalid,
			"rate: %g is out of range; give 0.001 to 1000000000 a second, or 0 for no limit", *s.Rate)
	case s.Kind != Replay && (s.Duplicates || s.Again):
		return 0, wire.Errorf(wire.CodeInvalid, "duplicates and again apply to a replay alone")
	case s.Rate != nil:
		return *s.Rate, nil
	case s.Kind == Discard: // sends nothing, so it need not be gentle
		return 0, nil
	}
	return DefaultRate, nil
}

// givenID is a request's ID or a delivery's.
type givenID struct {
	event.DeliveryID
	isDelivery bool
}

func (id givenID) String() string {
	if id.isDelivery {
		return id.DeliveryID.String()
	}
	return id.Request.String()
}

// TooManyIDs is the refusal of a submission with n IDs, which are more than MaxIDs.
func TooManyIDs(n int) error {
	return wire.Errorf(wire.CodeTooLarge,
		"%d IDs are more than the %d that one job takes; a filter has no limit", n, MaxIDs)
}

// parseIDs returns each ID once, in order, so that a request's tasks come together.
func (s *Submission) parseIDs() (ids []givenID, err error) {
	if len(s.IDs) > MaxIDs {
		return nil, TooManyIDs(len(s.IDs))
	}
	if terms := wire.Filter(s.Filter); terms != terms.OfDeliveries() {
		return nil, wire.Errorf(wire.CodeInvalid,
			"give IDs or a filter; only destination, connection, status, cause, job and a delivery's state go with IDs")
	}
	for _, text := range s.IDs {
		id, isDelivery, err := query.ParseID(text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, givenID{id, isDelivery})
	}
	slices.SortFunc(ids, func(a, b givenID) int {
		if order := a.Compare(b.DeliveryID); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	return slices.Compact(ids), nil
}

// filterState returns the state that a submission without IDs selects, given the one that its filter names.
func (s *Submission) filterState(named string) (string, error) {
	allowed := []string{event.Dead.String(), event.Pending.String()}
	switch {
	case s.Filter == Filter{}:
		return "", wire.Errorf(wire.CodeInvalid, "say what to %s: IDs, or a filter such as state=dead", s.Kind)
	case s.Kind == Replay && named == event.Handshake.String():
		return "", wire.Errorf(wire.CodeInvalid, "state: a handshake is never delivered, so it cannot be replayed")
	case s.Kind == Replay:
		return named, nil
	case s.Kind == Discard:
		allowed = append(allowed, event.Held.String(), "unrouted", event.Conflicting.String())
	}
	if named != "" && !slices.Contains(allowed, named) {
		return "", wire.Errorf(wire.CodeInvalid,
			"state: a %s by filter takes %s, and not %s", s.Kind, strings.Join(allowed, " or "), named)
	}
	return cmp.Or(named, event.Dead.String()), nil
}

// hashedKey is the idempotency key as it is stored, or "".
func (s *Submission) hashedKey() string {
	if s.IdempotencyKey == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.IdempotencyKey)))
}
