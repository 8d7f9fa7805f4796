package payload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/valyala/fasthttp"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	maxFields     = 10000
)

var (
	errManyFields = fmt.Errorf("the form has over %d fields", maxFields)
	errBadForm    = errors.New("the body is not a valid form")
)

// Field is one field of a form or a query.
type Field struct {
	Name, Value string
	// Filename is set for a file, whose Value is left empty.
	Filename string
	Size     int64  // of a file
	Sum      uint64 // a digest of a file

	charset string // of its own
}

// isForm lets no broken JSON pass for a form: tools such as curl label JSON as one.
func (d *decoded) isForm() bool {
	return (d.kind == formType || d.kind == multipartType) && d.text != "" && !startsLikeJSON(d.text)
}

// fields splits the form before it converts it, since a charset is that of the bytes behind the escapes.
func (d *decoded) fields(limit int64) (fields []Field, err error) {
	switch data := strings.TrimPrefix(d.bytes, byteOrderMark); {
	case d.kind == multipartType:
		fields, err = splitParts(data, d.boundary)
	case !strings.Contains(data, "="):
		err = errBadForm
	case strings.Count(data, "&") >= maxFields:
		err = errManyFields
	default:
		fields = SplitQuery(data)
	}
	if err != nil {
		return nil, err
	}
	named := only(fields, "_charset_") // RFC 7578, 4.6
	charset, size := cmp.Or(d.charset, named), 0
	for i := range fields {
		f := &fields[i]
		if f.Name, err = toUTF8(f.Name, charset, limit); err != nil {
			return nil, err
		}
		if f.Value, err = toUTF8(f.Value, cmp.Or(f.charset, charset), limit); err != nil {
			return nil, err
		}
		if size += len(f.Name) + len(f.Value); int64(size) > max(limit, int64(len(d.bytes))) {
			return nil, TooLargeError(limit)
		}
	}
	return fields, nil
}

// SplitQuery reads a query or a URL-encoded form. Unlike net/url it keeps
// the order, and drops no field for a stray % or semicolon.
func SplitQuery(text string) []Field {
	fields := make([]Field, 0, strings.Count(text, "&")+1)
	for pair := range strings.SplitSeq(text, "&") {
		if name, value, _ := strings.Cut(pair, "="); name != "" || value != "" {
			fields = append(fields, Field{Name: Unescape(name), Value: Unescape(value)})
		}
	}
	return fields
}

// Unescape decodes a name or value of a form or query. A broken escape stands for itself.
func Unescape(text string) string {
	if !strings.Contains(text, "%") && !strings.Contains(text, "+") {
		return text
	}
	return asString(fasthttp.AppendUnquotedArg(make([]byte, 0, len(text)), asBytes(text)))
}

func splitParts(data, boundary string) ([]Field, error) {
	var fields []Field
	parts, buffer := multipart.NewReader(strings.NewReader(data), boundary), make([]byte, 4<<10)
	for len(fields) <= maxFields {
		part, err := parts.NextPart()
		if err == io.EOF && len(fields) > 0 { //nolint:errorlint // a wrapped EOF is a form cut short
			return fields, nil
		}
		if err != nil {
			return nil, errBadForm
		}
		f := Field{Name: part.FormName(), Filename: part.FileName()}
		if f.Filename != "" {
			digest := xxhash.New()
			f.Size, err = io.CopyBuffer(digest, part, buffer)
			f.Sum = digest.Sum64()
		} else {
			var value strings.Builder
			_, err = io.CopyBuffer(&value, part, buffer)
			f.Value, f.charset = value.String(), parseMedia(part.Header.Get("Content-Type")).charset
		}
		if err != nil {
			return nil, errBadForm
		}
		fields = append(fields, f)
	}
	return nil, errManyFields
}

// only returns the value of a field that is there once. A repeated field is an array, and so has no one value.
func only(fields []Field, name string) (value string) {
	found := false
	for i := range fields {
		if f := &fields[i]; f.Name == name && f.Filename == "" {
			if found {
				return ""
			}
			value, found = f.Value, true
		}
	}
	return value
}

// FormValue makes an object of fields, without the files. A repeated field is an array.
func FormValue(fields []Field) map[string]any {
	object := map[string]any{}
	for _, f := range fields {
		if f.Filename != "" {
			continue
		}
		switch earlier := object[f.Name].(type) {
		case nil:
			object[f.Name] = f.Value
		case []any:
			object[f.Name] = append(earlier, f.Value)
		default:
			object[f.Name] = []any{earlier, f.Value}
		}
	}
	return object
}
