//go:build !linux && !darwin

package files

import "errors"

// renameNew refuses, since a move by path could be led astray by a link.
func renameNew(int, string, int, string) error { return errors.ErrUnsupported }
