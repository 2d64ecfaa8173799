package stats

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "stats-unfinished-tree", unfinished{})
}
