package ledger

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "export-line", exportLine{})
	golden.Stored(t, "checkpoint-frontier", frontier{})
	golden.Stored(t, "chunked-payload", chunkedHeader{})
}
