package tree

import (
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// history is what `from` looks things up in. Results stay in the ledger; only
// the fields that some source names are indexed, when first needed.
type history struct {
	results    map[string][]*Effect // successful calls by operation, in order of outcome
	firstWrite map[string]int64     // by connector
	indexes    map[*constraint.Source]*index
	// alike lets the equal sources of many invocations share one index.
	alike map[string]*index
}

// index holds where each value of one source has been seen.
type index struct {
	// indexed counts the results of the source's operation that it covers.
	indexed int
	byValue map[string][]*constraint.Occurrence
	// byCall holds each distinct call's current occurrences, by value.
	byCall map[string]map[string][]*constraint.Occurrence
}

func newHistory() history {
	return history{
		results:    map[string][]*Effect{},
		firstWrite: map[string]int64{},
		indexes:    map[*constraint.Source]*index{},
		alike:      map[string]*index{},
	}
}

func (h *history) wrote(op string, seq int64) {
	connector, _ := operation.Split(op)
	if h.firstWrite[connector] == 0 {
		h.firstWrite[connector] = seq
	}
}

func (h *history) indexOf(source *constraint.Source) *index {
	if ix := h.indexes[source]; ix != nil {
		return ix
	}
	key := value.Text(source)
	if h.alike[key] == nil {
		h.alike[key] = &index{
			byValue: map[string][]*constraint.Occurrence{},
			byCall:  map[string]map[string][]*constraint.Occurrence{},
		}
	}
	h.indexes[source] = h.alike[key]
	return h.indexes[source]
}

// Unindexed lists the calls whose results are not yet in a source's index. The caller reads each for [Tree.IndexResult].
func (t *Tree) Unindexed(source *constraint.Source) []*Effect {
	return t.history.results[source.Op][t.history.indexOf(source).indexed:]
}

// IndexResult indexes the first of [Tree.Unindexed], given its arguments and result.
func (t *Tree) IndexResult(source *constraint.Source, args map[string]any, result operation.Result) {
	effect := t.Unindexed(source)[0]
	ix := t.history.indexOf(source)
	ix.indexed++
	if source.Args.Check(args, nil, &constraint.Env{}) != constraint.Fits {
		return
	}
	connector, _ := operation.Split(source.Op)
	wrote := t.history.firstWrite[connector]
	clean := wrote == 0 || effect.ResultEntry < wrote
	ix.supersede(effect.Fingerprint, clean)

	current := map[string][]*constraint.Occurrence{}
	source.Field.Visit(result.Fields(), func(field, row any) {
		for _, v := range source.Values(field) {
			key := value.Key(v)
			occurrence := &constraint.Occurrence{Row: row, At: effect.Settled, Current: true, Clean: clean}
			current[key] = append(current[key], occurrence)
			ix.byValue[key] = append(ix.byValue[key], occurrence)
		}
	})
	ix.byCall[effect.Fingerprint] = current
}

// supersede makes way for a new result of a call, which is clean if it came before any write.
// An earlier result of that call then serves only to show what was there before a write.
func (ix *index) supersede(fingerprint string, clean bool) {
	useless := func(s *constraint.Occurrence) bool { return !s.Current && (clean || !s.Clean) }
	for key, earlier := range ix.byCall[fingerprint] {
		for _, occurrence := range earlier {
			occurrence.Current = false
		}
		if useless(earlier[0]) {
			ix.byValue[key] = slices.DeleteFunc(ix.byValue[key], useless)
		}
	}
}

// Occurrences lists where a value has been seen, oldest first.
// It finds nothing while a result is not indexed, since that result might withdraw the value.
func (t *Tree) Occurrences(source *constraint.Source, v any) []*constraint.Occurrence {
	ix := t.history.indexes[source]
	if ix == nil || ix.indexed < len(t.history.results[source.Op]) {
		return nil
	}
	return ix.byValue[value.Key(v)]
}
