package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

type (
	size    int64  // bytes
	address string // host:port, or a port alone
)

// Setting is one key's value and where it was written.
type Setting[T any] struct {
	place
	value T
}

// Present reports whether the key is written.
func (s Setting[T]) Present() bool { return s.present }

// Or returns the value, or fallback if the key is not written.
func (s Setting[T]) Or(fallback T) T {
	if s.present {
		return s.value
	}
	return fallback
}

// assign takes a value as go-toml decoded it. Quotes around a number or a
// boolean change nothing, and one value stands for a list of one.
func (s *Setting[T]) assign(raw any) (err error) {
	switch value := any(&s.value).(type) {
	case *string:
		*value, err = asText(raw)
	case *address:
		*value = address(spelling(raw))
	case *bool:
		*value, err = asBool(raw)
	case *int:
		*value, err = asCount(raw)
	case *float64:
		*value, err = asNumber(raw)
	case *time.Duration:
		*value, err = asDuration(raw)
	case *size:
		var n int64
		n, err = parseSize(spelling(raw))
		*value = size(n)
	case *[]string:
		*value, err = asList(raw, asText)
	case *[]int:
		*value, err = asList(raw, asCount)
	case *[]time.Duration:
		*value, err = asList(raw, asDuration)
	default:
		panic(fmt.Sprintf("config: no reader for %T", value))
	}
	return err
}

// spelling returns a single value as text, and only the outline of a list or table.
func spelling(raw any) string {
	switch value := raw.(type) {
	case []any:
		return "[…]"
	case map[string]any:
		return "{…}"
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strings.TrimSpace(fmt.Sprint(raw))
}

func asText(raw any) (string, error) {
	switch value := raw.(type) {
	case string:
		return value, nil
	case []any:
		return "", errors.New("takes one value in quotes, not a list")
	case map[string]any:
		return "", errors.New("takes a value in quotes, not a table")
	}
	return "", errors.New("is text, so its value needs quotes around it")
}

func asBool(raw any) (bool, error) {
	value, err := strconv.ParseBool(spelling(raw))
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return value, nil
}

func asCount(raw any) (int, error) {
	n, err := strconv.ParseUint(spelling(raw), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("must be a whole number from 0 to %d", math.MaxInt32)
	}
	return int(n), nil
}

func asNumber(raw any) (float64, error) {
	n, err := strconv.ParseFloat(spelling(raw), 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("must be a number that is not negative, such as 50 or 0.5")
	}
	return n, nil
}

func asDuration(raw any) (time.Duration, error) { return ParseDuration(spelling(raw)) }

func asList[T any](raw any, as func(any) (T, error)) ([]T, error) {
	items, isList := raw.([]any)
	if !isList {
		items = []any{raw}
	}
	list := make([]T, len(items))
	for i, item := range items {
		var err error
		if list[i], err = as(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}
