package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"holdfast/internal/phrase"
	"holdfast/internal/wire"
	"holdfast/replay"
)

// call is one request to a route.
type call struct {
	http     *fasthttp.RequestCtx
	ctx      context.Context
	variable string
	query    url.Values
}

func invalid(format string, args ...any) error { return wire.Errorf(wire.CodeInvalid, format, args...) }

// parseQuery is strict, because a filter that is overlooked widens the answer.
func parseQuery(raw string, parameters []string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, invalid("the query cannot be read: %v", err)
	}
	for name, values := range query {
		switch {
		case len(parameters) == 0:
			return nil, invalid("unknown parameter %.64q; this path takes none", name)
		case !slices.Contains(parameters, name):
			return nil, invalid("unknown parameter %.64q; this path takes %s", name, strings.Join(parameters, ", "))
		case len(values) > 1:
			return nil, invalid("the parameter %s is given more than once", name)
		}
	}
	return query, nil
}

func (c *call) paging() (p wire.Paging, err error) {
	p.Cursor = c.query.Get("cursor")
	if text := c.query.Get("limit"); text != "" {
		if p.Limit, err = strconv.Atoi(text); err != nil || p.Limit < 1 {
			return p, invalid("limit: %.64q is not a number from 1 to %d", text, wire.MaxLimit)
		}
	}
	return p, nil
}

// choice reports whether a parameter has the second of its two values.
func (c *call) choice(name, usual, other string) (bool, error) {
	value := c.query.Get(name)
	if value != "" && value != usual && value != other {
		return false, invalid("%s: %.64q is neither %s nor %s", name, value, usual, other)
	}
	return value == other, nil
}

func (c *call) list() (l wire.List, err error) {
	l.Filter = wire.FilterOf(c.query.Get)
	if l.Paging, err = c.paging(); err == nil {
		l.OldestFirst, err = c.choice("order", "newest", "oldest")
	}
	return l, err
}

func (c *call) pathVariable() (string, error) { return c.variable, c.noBody() }

// noBody keeps a body from being overlooked: {"destination": "a"} must not pause them all.
func (c *call) noBody() error {
	if body := string(bytes.TrimSpace(c.http.PostBody())); body != "" && body != "{}" {
		return invalid("this path takes no body")
	}
	return nil
}

func parameter[T ~string](name string) func(*call) (T, error) {
	return func(c *call) (T, error) { return T(c.query.Get(name)), nil }
}

// maxValues bounds the memory that decoding takes: three bytes of JSON can make a struct of thirty.
const maxValues = 2 * replay.MaxIDs

func tooManyValues(text []byte) bool {
	if bytes.Count(text, []byte(",")) < maxValues {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range maxValues {
		if _, err := decoder.Token(); err != nil { // its end, or a fault that decoding reports
			return false
		}
	}
	return true
}

func body[T any](c *call) (value T, err error) {
	text := bytes.TrimPrefix(c.http.PostBody(), []byte("\ufeff"))
	if tooManyValues(text) {
		return value, wire.Errorf(wire.CodeTooLarge, "the body holds over %s JSON values", phrase.Number(maxValues))
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	switch mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); {
	case errors.Is(err, io.EOF):
		return value, invalid("this path needs a JSON object as its body")
	case isMismatch:
		return value, invalid("%s cannot be a JSON %.64s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	case err != nil:
		return value, invalid("the body cannot be read: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return value, invalid("the body holds more than one JSON object")
	}
	return value, nil
}

func (c *call) submission() (wire.Submission, error) {
	// They are counted before they are decoded, so that any number of them gets this answer.
	if n := gjson.GetBytes(c.http.PostBody(), "ids.#").Int(); n > replay.MaxIDs {
		return wire.Submission{}, replay.TooManyIDs(int(n))
	}
	s, err := body[wire.Submission](c)
	s.IdempotencyKey = string(c.http.Request.Header.Peek("Idempotency-Key"))
	return s, err
}
