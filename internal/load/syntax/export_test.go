package syntax

import (
	"math"
	"testing"
)

// ListAll makes each hint name every known word, until the test ends.
func ListAll(t *testing.T) {
	usual := maxListed
	maxListed = math.MaxInt
	t.Cleanup(func() { maxListed = usual })
}
