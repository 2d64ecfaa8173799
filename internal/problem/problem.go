// Package problem sorts errors by what the person who meets one can do about it.
package problem

import (
	"errors"
	"fmt"
)

// Kind is a sort of error.
type Kind int

// The kinds. An error with none is Behest's own fault.
const (
	Internal Kind = iota
	Usage
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	Unavailable
)

type kinded struct {
	error
	kind Kind
}

func (k kinded) Unwrap() error { return k.error }

// Errorf is [fmt.Errorf] with a kind.
func (k Kind) Errorf(format string, args ...any) error {
	return kinded{fmt.Errorf(format, args...), k}
}

// Of gives an error's kind.
func Of(err error) Kind {
	k, _ := errors.AsType[kinded](err)
	return k.kind
}
