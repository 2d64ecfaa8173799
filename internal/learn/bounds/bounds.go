// Package bounds works out the most that a task could do and spend without asking a person.
// It may overstate, since it takes no credit for roles, policy or conditions; it never
// understates. Start at [Of]. Its JSON is public. It only reads.
package bounds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/task"
	"behest/internal/record/entry"
)

// Bounds bounds a run and all its child runs, for the inputs that were given.
type Bounds struct {
	Ops     []Calls  `json:"ops"`
	Meters  []Spend  `json:"meters"`
	Missing []string `json:"missing_inputs" doc:"The inputs that were not given and have no default."`
	Unknown []Gap    `json:"unknown_limits" doc:"The limits that read one of them. The permits and budget are shown without these."`
}

// Calls bounds the calls of one operation. A call that is sent again counts once, unless each send is charged,
// and one that is known not to have happened may not count, since it returns its charges.
type Calls struct {
	Op     string           `json:"op"`
	Effect operation.Effect `json:"effect"`
	Ceiling
}

// Spend bounds one meter.
type Spend struct {
	Meter string `json:"meter"`
	Ceiling
}

// Ceiling is a figure with its grounds.
type Ceiling struct {
	Bounded bool         `json:"bounded"`
	Max     value.Number `json:"max,omitempty" doc:"Absent when there is no bound."`
	By      []string     `json:"by" doc:"What bounds it, in words."`
	Needs   []string     `json:"needs,omitempty" doc:"The missing inputs that might lower it."`
}

// counter works out the bounds of one task. Its first error is kept, and spoils the result.
type counter struct {
	root    *entry.Issued
	setting task.Env
	specs   map[string]*operation.Spec
	effort  int
	err     error
}

// Of bounds a task that [load.Check] has passed.
func Of(draft *entry.Issued, s task.Env) (Bounds, error) {
	lacks, err := gapsOf(draft)
	if err != nil {
		return Bounds{}, err
	}
	c := &counter{root: draft, setting: s, specs: map[string]*operation.Spec{}}
	// What is permitted and never called is listed too.
	work := c.work(draft, lacks).merge(c.anything(draft.Grant.Permits).times(exactly(0, "no step calls it")), amount.plus)
	t := c.limit(&granted{Grant: draft.Grant, whose: "the", gaps: lacks, outlived: draft.Compensates}, work)
	t.merge(c.verifications(t), amount.plus)

	m := Bounds{Ops: []Calls{}, Meters: []Spend{}, Missing: lacks.missing, Unknown: lacks.limits}
	for _, op := range t.ops() {
		m.Ops = append(m.Ops, Calls{op, c.spec(op).Effect, t[key{op, operation.MeterCalls}].ceiling()})
	}
	for _, k := range slices.SortedFunc(maps.Keys(t), func(a, b key) int { return cmp.Compare(a.meter, b.meter) }) {
		if k.op == "" {
			m.Meters = append(m.Meters, Spend{k.meter, t[k].ceiling()})
		}
	}
	return m, c.err
}

// verifications bounds the reads that settle a doubt, which need no permit and no budget.
// Each send may be checked once before its settle time and once after.
func (c *counter) verifications(t tally) tally {
	reads := tally{}
	for _, name := range t.ops() {
		how := c.spec(name).OnDoubt
		calls := t[key{name, operation.MeterCalls}]
		if how.Policy == operation.DoubtVerify && !calls.zero() {
			checks := calls.times(exactly(2*operation.MaxSends, "the on_doubt of "+name))
			reads.merge(call(how.Op, costs(c.spec(how.Op), given(nil))).times(checks), amount.plus)
		}
	}
	return reads
}

func (c *counter) spec(name string) *operation.Spec {
	if c.specs[name] == nil {
		connector, _ := operation.Split(name)
		ops, _, err := c.setting.Catalog(connector)
		for _, op := range ops {
			c.specs[op.Name] = op
		}
		if c.specs[name] == nil {
			c.specs[name] = &operation.Spec{Name: name}
			c.err = cmp.Or(c.err, err, fmt.Errorf("there is no operation %s", name))
		}
	}
	return c.specs[name]
}

func (a amount) ceiling() Ceiling {
	if a.zero() {
		a.needs = nil
	} else if a.endless {
		return Ceiling{By: []string{}, Needs: a.needs}
	}
	return Ceiling{Bounded: true, Max: a.n.Reduced().Number(), By: append([]string{}, a.by...), Needs: a.needs}
}
