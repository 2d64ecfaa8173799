package upstream

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "listed-tool", storedTool{})
}
