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
	alike   map[string]*index
	unknown int // intents with no outcome
}

type index struct {
	studied int
	byValue map[string][]*constraint.Sighting
	// byCall holds each distinct call's current sightings, by value.
	byCall map[string]map[string][]*constraint.Sighting
}

func newHistory() history {
	return history{results: map[string][]*Effect{}, firstWrite: map[string]int64{}, indexes: map[*constraint.Source]*index{}, alike: map[string]*index{}}
}

func (h *history) wrote(op string, seq int64) {
	if connector, _ := operation.Split(op); h.firstWrite[connector] == 0 {
		h.firstWrite[connector] = seq
	}
}

// Unstudied lists the calls whose results [Tree.Study] has yet to be shown for a source.
func (t *Tree) Unstudied(source *constraint.Source) []*Effect {
	if t.history.indexes[source] == nil {
		key := value.Text(source)
		if t.history.alike[key] == nil {
			t.history.alike[key] = &index{byValue: map[string][]*constraint.Sighting{}, byCall: map[string]map[string][]*constraint.Sighting{}}
		}
		t.history.indexes[source] = t.history.alike[key]
	}
	return t.history.results[source.Op][t.history.indexes[source].studied:]
}

// Study indexes the first of [Tree.Unstudied], given its arguments and result.
func (t *Tree) Study(source *constraint.Source, args map[string]any, result operation.Result) {
	effect, ix := t.Unstudied(source)[0], t.history.indexes[source]
	if ix.studied++; source.Args.Check(args, nil, &constraint.Env{}) != constraint.Fits {
		return
	}
	connector, _ := operation.Split(source.Op)
	wrote := t.history.firstWrite[connector]
	clean := wrote == 0 || effect.ResultEntry < wrote
	// An earlier result of the same call now serves only to show what was there before a write.
	for key, earlier := range ix.byCall[effect.Fingerprint] {
		for _, sighting := range earlier {
			sighting.Current = false
		}
		if clean || !earlier[0].Clean {
			ix.byValue[key] = slices.DeleteFunc(ix.byValue[key], func(s *constraint.Sighting) bool { return !s.Current && (clean || !s.Clean) })
		}
	}
	current := map[string][]*constraint.Sighting{}
	source.Field.Visit(result.Fields(), func(field, row any) {
		for _, v := range source.Values(field) {
			key, sighting := value.Key(v), &constraint.Sighting{Row: row, At: effect.Settled, Current: true, Clean: clean}
			current[key], ix.byValue[key] = append(current[key], sighting), append(ix.byValue[key], sighting)
		}
	})
	ix.byCall[effect.Fingerprint] = current
}

// Sightings finds nothing while a result is unstudied, since that result might withdraw the value.
func (t *Tree) Sightings(source *constraint.Source, v any) []*constraint.Sighting {
	ix := t.history.indexes[source]
	if ix == nil || ix.studied < len(t.history.results[source.Op]) {
		return nil
	}
	return ix.byValue[value.Key(v)]
}
