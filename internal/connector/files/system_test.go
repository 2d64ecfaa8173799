package files

import (
	"slices"
	"testing"
)

// TestForbiddenFolder shows, on a folder of its own, what being in this list does.
func TestSystemFoldersAreForbidden(t *testing.T) {
	for _, path := range []string{"/proc", "/sys", "/dev"} {
		if !slices.Contains(New("/elsewhere").forbidden, path) {
			t.Errorf("%s is not forbidden", path)
		}
	}
}
