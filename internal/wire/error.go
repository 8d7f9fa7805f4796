// Package wire holds the types that /api/v1/ sends and takes as JSON. Times are on
// the wall clock. Text from a request or a response is hostile: whoever shows it escapes it.
package wire

import (
	"cmp"
	"fmt"
)

// Code is the stable name of a kind of error.
type Code string

// The codes.
const (
	CodeInvalid          Code = "invalid"
	CodeUnauthorized     Code = "unauthorized"
	CodeNotFound         Code = "not_found"
	CodeMethodNotAllowed Code = "method_not_allowed"
	CodeConflict         Code = "conflict"      // not possible in the thing's present state
	CodeNothingToDo      Code = "nothing_to_do" // none of the given IDs can be acted on
	CodeTooLarge         Code = "too_large"
	CodeBadConfig        Code = "bad_config" // a reload was refused
	CodeUnavailable      Code = "unavailable"
	CodeInternal         Code = "internal"
)

// Error is a refusal that names its cause.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

var httpStatuses = map[Code]int{
	CodeInvalid:          400,
	CodeUnauthorized:     401,
	CodeNotFound:         404,
	CodeMethodNotAllowed: 405,
	CodeConflict:         409,
	CodeNothingToDo:      409,
	CodeTooLarge:         413,
	CodeBadConfig:        422,
	CodeUnavailable:      503,
}

// HTTPStatus is the status that an error of this kind is answered with.
func (c Code) HTTPStatus() int { return cmp.Or(httpStatuses[c], 500) }

// ErrorBody is the body of every answer that is not a success.
type ErrorBody struct {
	Error *Error `json:"error"`
}
