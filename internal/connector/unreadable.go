package connector

import (
	"fmt"
	"strings"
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
	if len(e.Raw) == 0 || len(e.Raw) > maxQuoted {
		return text
	}
	return text + ". It was:\n" + asText(e.Raw)
}

// asText writes each byte that is not UTF-8 as \xNN. Base64 would hide an escaped secret from the scrubber.
func asText(raw []byte) string {
	var text strings.Builder
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `\x%02x`, raw[0])
		} else {
			text.WriteRune(r)
		}
		raw = raw[size:]
	}
	return text.String()
}

func (e *Unreadable) Unwrap() error { return ErrUnreadable }

// Succeeded gives the outcome of a call whose answer says, in a part that could be read, that it
// succeeded. A write is done. A read was made only for its answer, so it fails.
func (e *Unreadable) Succeeded(call Call) (operation.Result, error) {
	if call.Effect == operation.Read {
		return operation.Result{}, e
	}
	kept := map[string]any{}
	if len(e.Raw) > 0 && len(e.Raw) <= maxKept {
		kept["text"] = asText(e.Raw)
	}
	return operation.Unreadable(e.Why, kept), nil
}
