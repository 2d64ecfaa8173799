package jobs

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "alarm-job", Look{})
}
