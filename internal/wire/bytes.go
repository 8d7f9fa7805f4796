package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// Bytes survive JSON whatever they hold: as a string when they are UTF-8, and otherwise as {"base64": "…"}.
type Bytes []byte

type base64Object struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if !utf8.Valid(b) {
		return json.Marshal(base64Object{b})
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // the outer encoder decides
	err := encoder.Encode(string(b))
	return out.Bytes(), err
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = Bytes(text)
		return nil
	}
	var object base64Object
	if json.Unmarshal(data, &object) != nil || object.Base64 == nil {
		return errors.New(`bytes are given as a string or as {"base64": "…"}`)
	}
	*b = object.Base64
	return nil
}
