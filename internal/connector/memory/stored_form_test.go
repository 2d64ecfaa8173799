package memory

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "memory-row", row{})
}
