package route

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"holdfast/internal/phrase"
	"holdfast/internal/webhook"
)

const (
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

	built   any // the part of json that builtAs selects
	builtAs *selection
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

func (b *body) value(s *selection) (_ any, err error) {
	if b.form != nil {
		return b.form, nil
	}
	if b.builtAs == nil || b.builtAs != s && !b.builtAs.whole {
		b.builtAs = s
		b.built, err = selectJSON(gjson.Parse(b.json), s, 0)
	}
	return b.built, err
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
		return nil, fmt.Errorf("the body is over the %s that jq may read", phrase.Size(limit))
	}
	return data, nil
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
