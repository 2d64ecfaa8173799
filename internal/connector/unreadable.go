package connector

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"behest/internal/kernel/operation"
)

// FixUpstream is the fix for an answer that only its sender can correct.
const FixUpstream = "the upstream must correct it"

// How many bytes of an unreadable answer are kept in a write's result, and quoted in an error.
// A longer one is left out whole, since a cut could hide a secret from the scrubber.
const (
	maxKept   = 1 << 20
	maxQuoted = 64 << 10
)

// Unreadable is an answer that came, and cannot be made a value. It is an [ErrUnreadable].
type Unreadable struct {
	Why, Fix string
	// Raw is the whole answer, or nil.
	Raw []byte
}

// TooLarge is an answer of more than limit bytes.
func TooLarge(limit int) *Unreadable {
	return &Unreadable{Why: fmt.Sprintf("it is larger than %d MiB", limit>>20), Fix: "ask for less"}
}

func (e *Unreadable) Error() string {
	text := fmt.Sprintf("%v: %s; %s", ErrUnreadable, e.Why, e.Fix)
	switch {
	case len(e.Raw) == 0 || len(e.Raw) > maxQuoted:
		return text
	case utf8.Valid(e.Raw):
		return text + ". It was:\n" + string(e.Raw)
	}
	return text + ". In base64, it was:\n" + base64.StdEncoding.EncodeToString(e.Raw)
}

func (e *Unreadable) Unwrap() error { return ErrUnreadable }

// Succeeded gives the outcome of a call whose answer says, in a part that could be read, that it
// succeeded. A write is done. A read was made only for its answer, so it fails.
func (e *Unreadable) Succeeded(call Call) (operation.Result, error) {
	if call.Effect == operation.Read {
		return operation.Result{}, e
	}
	kept := map[string]any{}
	switch {
	case len(e.Raw) == 0 || len(e.Raw) > maxKept:
	case utf8.Valid(e.Raw):
		kept["text"] = string(e.Raw)
	default:
		kept["base64"] = base64.StdEncoding.EncodeToString(e.Raw)
	}
	return operation.Unreadable(e.Why, kept), nil
}
