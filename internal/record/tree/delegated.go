package tree

import (
	"fmt"
	"maps"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/work"
)

// Limits on the `from`s that agents delegate. Each has an index of the tree's results, and an agent could ask for any number.
const (
	// MaxDelegatedSources is for one run and those above it.
	MaxDelegatedSources = 10
	// MaxDelegatedValues is for one index.
	MaxDelegatedValues = 100_000
)

var errOverflowed = fmt.Errorf("a delegated from has met more values than the limit of %d", MaxDelegatedValues)

// CheckDelegatedSources refuses a grant for a new run under r that would take the chain past [MaxDelegatedSources].
func (r *Run) CheckDelegatedSources(delegated *grant.Grant) error {
	count := len(delegated.Sources())
	for _, above := range r.Chain() {
		for _, source := range above.Link.Grant.Sources() {
			if source.Delegated {
				count++
			}
		}
	}
	if count > MaxDelegatedSources {
		return fmt.Errorf("with the delegations above it, this one has more from than the limit of %d", MaxDelegatedSources)
	}
	return nil
}

// ForgetDelegatedIndexes drops the indexes of delegated sources once there are more than a few decisions need.
// They are made again, and alike, when next needed, so it is for the start of a decision.
func (t *Tree) ForgetDelegatedIndexes() {
	h := &t.history
	if h.delegatedValues <= MaxDelegatedSources*MaxDelegatedValues {
		return
	}
	maps.DeleteFunc(h.alike, func(_ string, ix *index) bool {
		if ix.delegated {
			h.count(ix, -ix.sightings)
		}
		return ix.delegated
	})
	clear(h.indexes)
}

func newIndex(source *constraint.Source) *index {
	budget := work.Unlimited()
	if source.Delegated {
		budget = work.Standard("indexing results for a delegated from")
	}
	return &index{byValue: map[digest][]sighting{}, byCall: map[string]*indexedResult{}, budget: budget, delegated: source.Delegated}
}

// checking gives the budget for testing one call's arguments against the source's.
func (ix *index) checking() *work.Budget {
	if ix.delegated {
		return ix.budget
	}
	return work.Standard("the check")
}

// err names the limit that the index has gone past, if it has.
func (ix *index) err() error {
	if ix.overflowed {
		return errOverflowed
	}
	return ix.budget.Err()
}

// count notes that an index has so many more sightings.
func (h *history) count(ix *index, more int) {
	ix.sightings += more
	h.bytes += more * sightedBytes
	if ix.delegated {
		h.delegatedValues += more
	}
}

func (h *history) emptyIfPastLimit(ix *index) {
	if ix.err() != nil {
		h.count(ix, -ix.sightings)
		ix.byValue = nil
		ix.byCall = nil
	}
}
