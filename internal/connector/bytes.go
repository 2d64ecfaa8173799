package connector

import (
	"errors"
	"fmt"
	"io"

	"behest/internal/kernel/value"
)

// ErrNotBytes is the error of an argument that should be a bytes value.
var ErrNotBytes = errors.New(`it is not a bytes value; give the whole {"$bytes", "size", "type", "name"} exactly as a call gave it`)

// CopyBytes writes the content of one of the call's bytes values. After an error, w may have had a part of it.
func (c Call) CopyBytes(w io.Writer, b value.Bytes) error {
	if c.Content == nil {
		return fmt.Errorf("this call was given no content for %s", b.Name)
	}
	return c.Content(w, b.Digest)
}
