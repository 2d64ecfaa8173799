package tree

import (
	"errors"
	"slices"
	"testing"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
)

// indexed gives a tree that has read one list, and a function that indexes it for a source.
func indexed(values int) (*Tree, func(*constraint.Source) ([]*constraint.Occurrence, error)) {
	t := &Tree{history: newHistory()}
	t.history.results["erp.list"] = []*Effect{{}}
	result := operation.Result{Structured: append(slices.Repeat([]any{nil}, values-1), "wanted")}
	return t, func(source *constraint.Source) ([]*constraint.Occurrence, error) {
		t.ForgetDelegatedIndexes()
		for len(t.Unindexed(source)) > 0 {
			t.IndexResult(source, nil, result)
		}
		return t.Occurrences(source, "wanted")
	}
}

func TestTheLimitOfADelegatedIndex(t *testing.T) {
	delegated := &constraint.Source{Op: "erp.list", Field: "[]", Delegated: true}
	_, lookUp := indexed(MaxDelegatedValues)
	if seen, err := lookUp(delegated); len(seen) != 1 || err != nil {
		t.Errorf("just within the limit: %v, %v", seen, err)
	}
	folded, lookUp := indexed(MaxDelegatedValues + 1)
	if _, err := lookUp(delegated); !errors.Is(err, errOverflowed) || folded.history.bytes != 0 {
		t.Errorf("just past the limit: %v, and %d bytes are kept", err, folded.history.bytes)
	}
	if seen, err := lookUp(&constraint.Source{Op: "erp.list", Field: "[]"}); len(seen) != 1 || err != nil {
		t.Errorf("an author's source: %v, %v", seen, err)
	}
}

func TestDelegatedIndexesDoNotPileUp(t *testing.T) {
	folded, lookUp := indexed(MaxDelegatedValues)
	for i := range MaxDelegatedSources + 2 {
		seen, err := lookUp(&constraint.Source{Op: "erp.list", Field: "[]", Within: time.Duration(i), Delegated: true})
		if len(seen) != 1 || err != nil {
			t.Fatalf("source %d: %v, %v", i, seen, err)
		}
	}
	if kept := folded.history.bytes / sightedBytes; kept != MaxDelegatedValues {
		t.Errorf("%d values are kept", kept)
	}
}

func TestTheLimitOfDelegatedSources(t *testing.T) {
	with := func(sources int) *grant.Grant {
		from := &constraint.Constraint{From: &constraint.Source{Delegated: true}}
		return &grant.Grant{Permits: slices.Repeat([]*grant.Permit{{Args: &constraint.Fields{Rest: from}}}, sources)}
	}
	above := &Run{Link: &grant.Link{}}
	above.Link.Grant = with(MaxDelegatedSources - 1)
	if err := above.CheckDelegatedSources(with(1)); err != nil {
		t.Error(err)
	}
	if err := above.CheckDelegatedSources(with(2)); err == nil {
		t.Error("one more was allowed")
	}
}
