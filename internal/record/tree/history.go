package tree

import (
	"crypto/sha256"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// maxSources bounds the sources whose indexes are remembered by address. Each invocation brings new ones.
const maxSources = 1024

// history is what `from` looks things up in. Results stay in the ledger; only the
// digests of the fields that some source names are indexed, when first needed.
type history struct {
	results    map[string][]*Effect // successful calls by operation, in order of outcome
	firstWrite map[string]int64     // by connector
	indexes    map[*constraint.Source]*index
	// alike lets the equal sources of many invocations share one index.
	alike map[string]*index
	// bytes is the memory of the indexes.
	bytes int
	// delegatedValues counts the sightings in the indexes of delegated sources.
	delegatedValues int
}

// index holds where each value of one source has been seen.
type index struct {
	// indexed counts the results of the source's operation that it covers.
	indexed int
	byValue map[digest][]sighting
	// byCall holds each distinct call's current result.
	byCall map[string]*indexedResult
	// sightings counts those in byValue.
	sightings int
	// budget is charged for all that has been indexed. Once it has run out, the index is empty and stays so.
	budget *work.Budget
	// delegated is that of its source, and overflowed means that it met more than [MaxDelegatedValues].
	delegated, overflowed bool
}

// digest stands for a value.
type digest [16]byte

func digestOf(v any) digest {
	sum := sha256.Sum256([]byte(value.Key(v)))
	return digest(sum[:])
}

// indexedResult is one result in an index.
type indexedResult struct {
	effect *Effect
	// current and clean are those of its occurrences.
	current, clean bool
	// values holds each of its values once, while it is current.
	values []digest
}

// sighting is a value in one of the rows of a result.
type sighting struct {
	result *indexedResult
	row    int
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
		h.alike[key] = newIndex(source)
	}
	if len(h.indexes) == maxSources {
		clear(h.indexes)
	}
	h.indexes[source] = h.alike[key]
	return h.indexes[source]
}

// Unindexed lists the calls whose results are not yet in a source's index. The caller reads each for [Tree.IndexResult].
func (t *Tree) Unindexed(source *constraint.Source) []*Effect {
	ix := t.history.indexOf(source)
	if ix.err() != nil {
		return nil
	}
	return t.history.results[source.Op][ix.indexed:]
}

// IndexResult indexes the first of [Tree.Unindexed], given its arguments and result.
func (t *Tree) IndexResult(source *constraint.Source, args map[string]any, result operation.Result) {
	effect := t.Unindexed(source)[0]
	ix := t.history.indexOf(source)
	ix.indexed++
	defer t.history.emptyIfPastLimit(ix)
	// Reading the call cost about as much as its size.
	ix.budget.Spend(2000 + value.Size(args) + value.Size(result.Structured) + value.Size(result.Content))
	if source.Args.Check(args, nil, &constraint.Env{Budget: ix.checking()}) != constraint.Fits {
		return
	}
	connector, _ := operation.Split(source.Op)
	wrote := t.history.firstWrite[connector]
	clean := wrote == 0 || effect.ResultEntry < wrote
	t.history.count(ix, -ix.supersede(effect.Fingerprint, clean))

	indexed := &indexedResult{effect: effect, current: true, clean: clean}
	row := 0
	source.Field.Visit(result.Fields(), func(field, _ any) {
		if ix.overflowed || !ix.budget.Spend(source.CostOfValues(field)) {
			return
		}
		for _, v := range source.Values(field) {
			if ix.delegated && ix.sightings == MaxDelegatedValues {
				ix.overflowed = true
				return
			}
			key := digestOf(v)
			seen := ix.byValue[key]
			if len(seen) == 0 || seen[len(seen)-1].result != indexed {
				indexed.values = append(indexed.values, key)
			}
			ix.byValue[key] = append(seen, sighting{result: indexed, row: row})
			t.history.count(ix, 1)
		}
		row++
	})
	ix.byCall[effect.Fingerprint] = indexed
}

// supersede makes way for a new result of a call, which is clean if it came before any write, and counts the sightings
// that it removes. An earlier result of that call then serves only to show what was there before a write.
func (ix *index) supersede(fingerprint string, clean bool) (removed int) {
	earlier := ix.byCall[fingerprint]
	if earlier == nil {
		return 0
	}
	keys := earlier.values
	earlier.current = false
	earlier.values = nil
	useless := func(s sighting) bool { return !s.result.current && (clean || !s.result.clean) }
	if !useless(sighting{result: earlier}) {
		return 0
	}
	for _, key := range keys {
		seen := ix.byValue[key]
		left := slices.DeleteFunc(seen, useless)
		removed += len(seen) - len(left)
		if len(left) == 0 {
			delete(ix.byValue, key)
		} else {
			ix.byValue[key] = left
		}
	}
	return removed
}

// Occurrences lists where a value has been seen, oldest first.
// It finds nothing while a result is not indexed, since that result might withdraw the value.
func (t *Tree) Occurrences(source *constraint.Source, v any) (all []*constraint.Occurrence, err error) {
	ix := t.history.indexOf(source)
	if err := ix.err(); err != nil {
		return nil, err
	}
	if ix.indexed < len(t.history.results[source.Op]) {
		return nil, nil
	}
	for _, s := range ix.byValue[digestOf(v)] {
		all = append(all, &constraint.Occurrence{
			Row:     func() any { return t.row(source.Field, s) },
			At:      s.result.effect.Settled,
			Current: s.result.current,
			Clean:   s.result.clean,
		})
	}
	return all, nil
}

// row reads the row of a sighting.
func (t *Tree) row(field value.Field, s sighting) any {
	rows, read := t.values.get(Key{entry: s.result.effect.ResultEntry, part: partRows, field: field}).([]any)
	if !read {
		return nil
	}
	return rows[s.row]
}

// rowsOf lists the row of each place at which a result has a field, and estimates the memory that the list holds on to.
func rowsOf(fields any, field value.Field) (rows []any, bytes int) {
	field.Visit(fields, func(_, row any) { rows = append(rows, row) })
	const rowBytes = 16
	return rows, value.Footprint(fields) + len(rows)*rowBytes
}
