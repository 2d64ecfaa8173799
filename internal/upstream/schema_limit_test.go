package upstream

import (
	"errors"
	"slices"
	"testing"

	"behest/internal/kernel/work"
)

func TestTheSchemasOfAListingShareOneLimit(t *testing.T) {
	listing := newListingBudget()
	huge := map[string]any{"anyOf": slices.Repeat([]any{true}, 100_000)}
	if _, err := compileSchema(huge, listing); !errors.Is(err, work.ErrLimit) {
		t.Errorf("a huge schema: %v", err)
	}
	if _, err := compileSchema(map[string]any{}, listing); err != nil {
		t.Fatalf("the next one: %v", err)
	}
	_, each := listing.Spent()
	listing.Reserve(maxListingMemory - 2*each)
	if _, err := compileSchema(map[string]any{}, listing); err != nil {
		t.Errorf("just within the limit: %v", err)
	}
	if _, err := compileSchema(map[string]any{}, listing); !errors.Is(err, work.ErrLimit) {
		t.Errorf("just past the limit: %v", err)
	}
}
