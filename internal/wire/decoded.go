package wire

import "holdfast/internal/phrase"

// Decoded is a request's body as Holdfast reads it, where that is not just its bytes.
// Configured secrets are masked in it.
type Decoded struct {
	// Text is the body without its Content-Encoding, charset and byte order mark, if it has any.
	Text      Bytes       `json:"text,omitempty"`
	Fields    []FormField `json:"fields,omitempty"`
	Payload   Bytes       `json:"payload,omitempty"` // the JSON in a form's payload field
	Truncated bool        `json:"truncated,omitempty"`
	Error     string      `json:"error,omitempty"` // why it is not what it declares, or is broken JSON
}

// FormField is one field of a form.
type FormField struct {
	Name     string `json:"name"`
	Value    string `json:"value"`              // "" for a file
	Filename string `json:"filename,omitempty"` // of a file
	Size     int64  `json:"size,omitempty"`     // of a file
}

// Words returns the value, or describes the file.
func (f FormField) Words() string {
	if f.Filename == "" {
		return f.Value
	}
	return "(file " + f.Filename + ", " + phrase.Size(f.Size) + ")"
}

// Text returns the start of the body as it is to be read, and whether there is more.
func (r *RequestDetail) Text() (start Bytes, truncated bool) {
	if r.Decoded != nil && r.Decoded.Text != nil {
		return r.Decoded.Text, r.Decoded.Truncated
	}
	return r.Body, r.BodyTruncated
}
