package route

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"holdfast/internal/webhook"
)

const (
	maxDepth      = 10000 // encoding/json's own limit
	maxFormFields = 10000
	byteOrderMark = "\ufeff"
)

var (
	errManyFields = errors.New("the form has over 10000 fields")
	errBadForm    = errors.New("the body is not a valid form")
	errBadGzip    = errors.New("the body is not valid gzip")
)

// body is a request's body, known to be readable: JSON text, or else a form's fields.
type body struct {
	json string // shares the request's memory, so nothing cut from it may outlive Decide
	form map[string]any
}

func readBody(r *webhook.Request, limit int64) (*body, error) {
	data, err := decompress(r, limit)
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(unsafe.String(unsafe.SliceData(data), len(data)), byteOrderMark) // bodies are never changed
	if validJSON(text) {
		return &body{json: text}, nil
	}
	// Tools such as curl label JSON as a form, and broken JSON must not pass for one.
	if startsLikeJSON(text) {
		return nil, explainJSON("the body", text)
	}
	var form map[string]any
	switch mediaType, params, _ := mime.ParseMediaType(r.Headers.Get("Content-Type")); {
	case mediaType == "multipart/form-data":
		form, err = multipartFields(text, params["boundary"])
	case mediaType != "application/x-www-form-urlencoded":
		err = explainJSON("the body", text)
	case !strings.Contains(text, "="):
		err = errBadForm
	case strings.Count(text, "&") >= maxFormFields:
		err = errManyFields
	default:
		form = urlFields(text)
	}
	if err != nil {
		return nil, err
	}
	if payload, _ := form["payload"].(string); startsLikeJSON(payload) {
		if !validJSON(payload) {
			return nil, explainJSON("the form's payload field", payload)
		}
		return &body{json: payload}, nil
	}
	return &body{form: form}, nil
}

func (b *body) value(s *selection) (any, error) {
	if b.form != nil {
		return b.form, nil
	}
	return selectJSON(gjson.Parse(b.json), s)
}

func decompress(r *webhook.Request, limit int64) ([]byte, error) {
	data := r.Body
	switch strings.ToLower(r.Headers.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		reader, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, errBadGzip
		}
		if data, err = io.ReadAll(io.LimitReader(reader, limit+1)); err != nil {
			return nil, errBadGzip
		}
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the body is over the %s that jq may read", size(limit))
	}
	return data, nil
}

func size(n int64) string { return humanize.IBytes(uint64(n)) }

func startsLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func validJSON(text string) bool {
	// gjson is the faster, but recurses without a limit: it gets only text that cannot be too deep.
	if len(text) <= maxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return gjson.Valid(text)
	}
	return json.Valid([]byte(text))
}

// explainJSON says why text is not valid JSON, without quoting it.
func explainJSON(what, text string) error {
	if text == "" {
		return fmt.Errorf("%s is empty", what)
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case !ok:
		return fmt.Errorf("%s is not valid JSON", what)
	case strings.Contains(syntax.Error(), "max depth"):
		return fmt.Errorf("%s is nested over %d levels deep", what, maxDepth)
	}
	return fmt.Errorf("%s is not valid JSON (at byte %d)", what, syntax.Offset)
}

// selectJSON builds the selected part of valid JSON, as encoding/json would have it.
func selectJSON(r gjson.Result, s *selection) (value any, err error) {
	switch {
	case r.IsObject() && !s.whole:
		object := make(map[string]any, len(s.fields))
		r.ForEach(func(key, member gjson.Result) bool {
			name := key.Str
			if !plain(key) {
				var exact string
				err = json.Unmarshal([]byte(key.Raw), &exact)
				name = exact
			}
			if field := s.fields[name]; field != nil && err == nil {
				object[name], err = selectJSON(member, field)
			}
			return err == nil
		})
		return object, err
	case r.Type == gjson.Number:
		return json.Number(r.Raw), nil
	case r.Type != gjson.JSON && plain(r):
		return r.Value(), nil
	}
	return decodeJSON(r.Raw)
}

// plain reports whether gjson is sure to read a scalar as encoding/json does.
// They differ on broken UTF-8 and unpaired surrogates.
func plain(r gjson.Result) bool {
	return r.Type != gjson.String || len(r.Raw) == len(r.Str)+2 && utf8.ValidString(r.Str)
}

func decodeJSON(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// urlFields reads a query or a form. Unlike net/url it drops no field for a stray % or semicolon.
func urlFields(text string) map[string]any {
	var args fasthttp.Args
	args.Parse(text)
	fields := map[string]any{}
	for name, value := range args.All() {
		addField(fields, string(name), string(value))
	}
	return fields
}

func multipartFields(text, boundary string) (map[string]any, error) {
	fields := map[string]any{}
	parts := multipart.NewReader(strings.NewReader(text), boundary)
	for count := range maxFormFields + 1 {
		part, err := parts.NextPart()
		if err == io.EOF && count > 0 { //nolint:errorlint // a wrapped EOF is a form cut short
			return fields, nil
		}
		if err != nil {
			return nil, errBadForm
		}
		if part.FileName() != "" {
			continue
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, errBadForm
		}
		addField(fields, part.FormName(), string(value))
	}
	return nil, errManyFields
}

// addField turns a repeated field into an array.
func addField(fields map[string]any, name, value string) {
	switch earlier := fields[name].(type) {
	case nil:
		fields[name] = value
	case []any:
		fields[name] = append(earlier, value)
	default:
		fields[name] = []any{earlier, value}
	}
}
