package wire

import (
	"errors"
	"net/http"

	"behest/internal/load/syntax"
	"behest/internal/problem"
)

// Error is the body of every answer that is not a success.
type Error struct {
	Status   int             `json:"status"`
	Message  string          `json:"error"`
	Problems syntax.Problems `json:"problems,omitempty" doc:"What is wrong with a file, line by line."`
}

func (e *Error) Error() string { return e.Message }

// GetStatus is the HTTP status.
func (e *Error) GetStatus() int { return e.Status }

var statuses = map[problem.Kind]int{
	problem.Internal:        http.StatusInternalServerError,
	problem.Usage:           http.StatusBadRequest,
	problem.Unauthenticated: http.StatusUnauthorized,
	problem.Forbidden:       http.StatusForbidden,
	problem.NotFound:        http.StatusNotFound,
	problem.Conflict:        http.StatusConflict,
	problem.Unavailable:     http.StatusServiceUnavailable,
}

// ErrorOf gives any error its status.
func ErrorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if problems, ok := errors.AsType[syntax.Problems](err); ok {
		return &Error{Status: http.StatusUnprocessableEntity, Message: problems.Error(), Problems: problems}
	}
	return &Error{Status: statuses[problem.Of(err)], Message: err.Error()}
}
