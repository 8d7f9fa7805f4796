package event

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// IDSize is the length of an ID in bytes.
const IDSize = 12

const (
	idTextSize  = 20
	counterBits = 20
)

// Crockford's alphabet sorts as the bytes do.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// ID names a request. IDs sort by arrival. The zero ID names nothing.
type ID struct {
	Seq  uint64 // milliseconds on the store's clock, then a counter
	Boot uint32 // drawn at each start, so that other nodes and restored copies make other IDs
}

// FirstID returns a bound below every ID made at or after t on the store's clock.
func FirstID(t time.Time) ID {
	return ID{Seq: uint64(min(max(t.UnixMilli(), 0), 1<<(64-counterBits)-1)) << counterBits}
}

// NewID returns an ID above last, made at now by the process that drew boot.
func NewID(last ID, now time.Time, boot uint32) ID {
	return ID{max(last.Seq+1, FirstID(now).Seq), boot}
}

// Append adds id's bytes to dst. They sort as IDs do.
func (id ID) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, id.Seq), id.Boot)
}

// ReadID is the inverse of Append.
func ReadID(b []byte) ID { return ID{binary.BigEndian.Uint64(b), binary.BigEndian.Uint32(b[8:])} }

// Time is when the ID was made, on the store's clock.
func (id ID) Time() time.Time { return time.UnixMilli(int64(id.Seq >> counterBits)) }

// IsZero reports whether id names nothing.
func (id ID) IsZero() bool { return id == ID{} }

// Compare orders IDs by arrival.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Seq, other.Seq), cmp.Compare(id.Boot, other.Boot))
}

// Next returns a bound above id and below every later ID.
func (id ID) Next() ID { return ID{Seq: id.Seq + 1} }

func (id ID) appendText(dst []byte, prefix string) []byte {
	var raw [IDSize]byte
	return idEncoding.AppendEncode(append(dst, prefix...), id.Append(raw[:0]))
}

func (id ID) String() string { return string(id.appendText(make([]byte, 0, 32), "req_")) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// ParseID reads the text form of a request ID.
func ParseID(text string) (ID, error) {
	if raw, err := idEncoding.DecodeString(strings.TrimPrefix(text, "req_")); err == nil && len(raw) == IDSize {
		if id := ReadID(raw); id.String() == text {
			return id, nil
		}
	}
	return ID{}, fmt.Errorf("%.64q is not a request ID, which is req_ and %d letters and digits", text, idTextSize)
}

// DeliveryID names a delivery: a request, and a number that counts first its
// routes and then its replays.
type DeliveryID struct {
	Request ID
	N       uint32
}

// IsZero reports whether id names nothing.
func (id DeliveryID) IsZero() bool { return id == DeliveryID{} }

// Compare orders deliveries by the arrival of their requests.
func (id DeliveryID) Compare(other DeliveryID) int {
	return cmp.Or(id.Request.Compare(other.Request), cmp.Compare(id.N, other.N))
}

// Next returns the least ID above id.
func (id DeliveryID) Next() DeliveryID { return DeliveryID{id.Request, id.N + 1} }

func (id DeliveryID) String() string {
	text := append(id.Request.appendText(make([]byte, 0, 40), "dlv_"), '_')
	return string(strconv.AppendUint(text, uint64(id.N), 10))
}

// MarshalText implements encoding.TextMarshaler.
func (id DeliveryID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *DeliveryID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseDeliveryID(string(text))
	return err
}

// ParseDeliveryID reads the text form of a delivery ID.
func ParseDeliveryID(text string) (DeliveryID, error) {
	requestText, numberText, _ := strings.Cut(strings.TrimPrefix(text, "dlv_"), "_")
	request, requestErr := ParseID("req_" + requestText)
	n, numberErr := strconv.ParseUint(numberText, 10, 32)
	if id := (DeliveryID{request, uint32(n)}); requestErr == nil && numberErr == nil && id.String() == text {
		return id, nil
	}
	return DeliveryID{}, fmt.Errorf(
		"%.64q is not a delivery ID, which is dlv_, %d letters and digits, _ and a number",
		text, idTextSize)
}
