package task_test

import (
	"slices"
	"testing"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/loadtest"
	"behest/internal/load/task"
	"behest/internal/record/entry"
)

// FuzzPlan checks that whatever is proposed, a plan that loads can only invoke listed Acts on paths and literals.
func FuzzPlan(f *testing.F) {
	workflow := loadtest.Must(task.Load(loadtest.File(`
purpose: Plan
acts:
  listed: {input: {x: {}, y: {type: object, optional: true, properties: {z: {}}}}, compute: "${{ input.x }}"}
  unlisted: {compute: 1}
steps: {do: {plan: {steps: [], acts: [listed], max_steps: 3}}}`), task.Given{}, home)).Workflow
	step := workflow.Root.Steps[0]
	for _, plan := range []string{
		`[{"name":"a","act":"listed","with":{"x":1}},{"act":"listed","with":{"x":["${{ steps.a[0].b }}"],"y":{"z":"${{ input.own }}"}}}]`,
		`{"a":{"act":"listed","with":{"x":"${{ input.own }}"}},"b":{"act":"listed","needs":["a"],"with":"${{ steps.a }}"}}`,
		`{"a":{"act":"listed","needs":"a","with":{"x":null}}}`, `{"a":{"act":"listed","with":null}}`, `{"a":null}`, `[{"act":null}]`, `[{"name":1}]`,
		`[{"act":"unlisted"}]`, `[{"act":"listed","with":{"x":"${{ 1 + 1 }}"}}]`, `[{"act":"listed","with":{"x":1},"each":[1]}]`, `[1]`, `null`,
	} {
		f.Add(plan)
	}
	f.Fuzz(func(t *testing.T, text string) {
		proposed, _ := value.Parse([]byte(text))
		issued, err := task.Plan(step, workflow.Acts, proposed, origin.Value{V: map[string]any{"own": "x"}})
		if err != nil {
			return
		}
		steps := issued.Workflow.Root.Steps
		if len(steps) == 0 || len(steps) > step.Plan.Max || len(issued.Workflow.Acts) != 1 {
			t.Fatalf("it has %d steps and %d Acts", len(steps), len(issued.Workflow.Acts))
		}
		for _, s := range steps {
			fields := loadtest.Object(value.Text(s))
			for _, key := range []string{"name", "line", "act", "with", "needs", "after"} {
				delete(fields, key)
			}
			if s.Act != "listed" || len(fields) > 0 {
				t.Fatalf("it has the step %s", value.Text(s))
			}
			for _, r := range s.With.Refs() {
				if (r.Root != "input" || r.Key(0) != "own") && (r.Root != "steps" || !slices.Contains(s.After, r.Key(0))) {
					t.Fatalf("%s reads %s", s.Name, r)
				}
			}
		}
		read := &entry.Issued{}
		if err := value.Decode(loadtest.Must(value.Encode(issued)), read); err != nil || value.Text(read) != value.Text(issued) {
			t.Fatalf("%s is read back as %s, %v", value.Text(issued), value.Text(read), err)
		}
	})
}
