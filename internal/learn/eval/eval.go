package eval

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Via marks the run of an eval.
const Via = "eval"

// MaxCases bounds the envelopes of one eval.
const MaxCases = 1000

// parallel is how many cases are under way at once.
const parallel = 4

// admissionOnly ends the key of a contract whose runner has been taken out.
const admissionOnly = "/admission"

// Prepare makes the workflow that tries a file's Acts on labelled envelopes, one step for each.
// Its grant holds the Acts' models and nothing else. Budget limits it beyond the person's role.
func (s *Store) Prepare(
	ctx context.Context, p people.Person, file source.File, f Filter, budget grant.Budget, setting task.Env,
) (*entry.Issued, error) {
	contracts, policy, err := task.Contracts(file, setting)
	if err != nil {
		return nil, err
	}
	if err := checkMeters(budget, setting.Config); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(contracts))
	switch {
	case len(names) == 0:
		return nil, problem.Usage.Errorf("%s has no Acts; give a task that has some, or a file of them", file.Path)
	case f.Act == "":
	case contracts[f.Act] != nil:
		names = []string{f.Act}
	case len(names) == 1:
		// A file of one Act goes by the file's name, which a changed copy does not share.
		contracts[f.Act] = contracts[names[0]]
		names = []string{f.Act}
	default:
		return nil, problem.Usage.Errorf("%s has no Act %q; %s", file.Path, f.Act, syntax.Suggest(f.Act, names))
	}
	f.kept = true
	if f.Label == "" || f.Label == "none" {
		f.Label = "any"
	}
	e := newEval(file, budget)
	// A rule that reads the task's input has none here. As the envelopes' own runs had it, it comes with them.
	e.govern(slices.DeleteFunc(policy, readsInput))
	for _, name := range names {
		f.Act = name
		list, err := s.List(ctx, p, f)
		if err != nil {
			return nil, err
		}
		if len(e.Workflow.Root.Steps)+len(list) > MaxCases {
			return nil, problem.Usage.Errorf("an eval takes at most %d envelopes; choose fewer with --act or --limit", MaxCases)
		}
		if err := s.open(ctx, p, list, func(x *Envelope) error { return e.add(contracts[name], x) }); err != nil {
			return nil, err
		}
	}
	if len(e.Workflow.Root.Steps) == 0 {
		return nil, problem.NotFound.Errorf("there is no labelled envelope of %s; `behest invocations` lists what can be labelled, "+
			"and --act names the Act that a file stands for", strings.Join(names, ", "))
	}
	return e.Issued, nil
}

// checkMeters refuses a meter that no model call charges, since a misspelt one would leave the eval with no limit.
func checkMeters(budget grant.Budget, config *config.Config) error {
	known := slices.Clone(operation.BuiltInMeters)
	for _, c := range config.Connectors {
		if c.Model != nil && c.Model.Price.Unit != "" {
			known = append(known, c.Model.Price.Unit)
		}
	}
	for meter := range budget {
		if !slices.Contains(known, meter) {
			return problem.Usage.Errorf("no model call charges the meter %q; %s", meter, syntax.Suggest(meter, known))
		}
	}
	return nil
}

// eval is a run in the making.
type eval struct {
	*entry.Issued
	rules map[string]bool
}

func newEval(file source.File, budget grant.Budget) *eval {
	limits := grant.Budget{operation.MeterRequests: {Max: value.Int(task.DefaultRequests), Per: value.Day}}
	maps.Copy(limits, budget)
	issued := &entry.Issued{
		Purpose:      "Try " + filepath.Base(file.Path) + " on labelled envelopes",
		Dir:          filepath.Dir(file.Path),
		Via:          Via,
		AnswerWithin: task.DefaultExpires,
		Abandon:      task.DefaultAbandon,
		Origins:      &origin.Label{Own: origin.Of(origin.Person, 1), Parts: map[string]*origin.Label{}},
		Grant: &grant.Grant{
			Permits:  []*grant.Permit{},
			Budget:   limits,
			Strict:   true,
			Inherits: true,
			Clocks:   grant.Clocks{Expires: task.DefaultExpires},
			Input:    map[string]any{},
		},
		Workflow: &act.Workflow{Acts: map[string]*act.Contract{}, Root: &act.Step{Line: file.Path}},
	}
	return &eval{Issued: issued, rules: map[string]bool{}}
}

// add gives an envelope a step, and has the tree begin as if it had read all that the envelope's own had.
func (e *eval) add(c *act.Contract, x *Envelope) error {
	if _, built := x.Input.(map[string]any); !built {
		return nil
	}
	root := e.Workflow.Root
	name := fmt.Sprint("case", len(root.Steps)+1)
	with, err := expr.NewTemplate("${{ input." + name + " }}")
	if err != nil {
		return err
	}
	skip := &act.Handler{Do: act.DoSkip}
	mandate := origin.Value{V: x.Mandate, Label: rebase(x.circumstances.Mandate.Label)}
	step := &act.Step{
		Name:     name,
		Line:     c.Line,
		Act:      e.define(x.Act, c),
		With:     with,
		OnError:  map[string]*act.Handler{act.Refusal: skip, act.Denial: skip, act.Lapse: skip, act.Failure: skip},
		Recorded: &act.EnvelopeFacts{Of: x.ref(), Ages: x.circumstances.Ages, Mandate: mandate},
	}
	if before := len(root.Steps) - parallel; before >= 0 {
		step.After = []string{root.Steps[before].Name}
	}
	root.Steps = append(root.Steps, step)
	e.Grant.Input[name] = x.Input
	e.Origins.Parts[name] = rebase(x.input.Label)
	e.Origins.Own = e.Origins.Own.Union(origin.Named(1, x.read.Classes()...))
	e.Domains = slices.Compact(slices.Sorted(slices.Values(append(e.Domains, x.Domains...))))
	if !slices.Contains(e.Copies, x.tree) {
		e.Copies = append(e.Copies, x.tree)
	}
	e.govern(x.policy)
	return nil
}

func (v Invocation) ref() string { return fmt.Sprintf("%s %s %d", v.Run, v.Step, v.Attempt) }

// define adds a contract to the workflow, and its models to the grant. It gives the key of what is to be run.
func (e *eval) define(name string, c *act.Contract) string {
	e.Workflow.Acts[name] = c
	if c.Judge != nil {
		e.permit(c.Judge.Op())
	}
	if !harmless(c) {
		nothing, _ := expr.NewTemplate(map[string]any{})
		name += admissionOnly
		e.Workflow.Acts[name] = &act.Contract{
			Name:    c.Name,
			Version: c.Version,
			Does:    c.Does,
			Line:    c.Line,
			Input:   c.Input,
			Origins: c.Origins,
			Rules:   c.Rules,
			Judge:   c.Judge,
			Grant:   c.Grant,
			Compute: nothing,
		}
	} else if c.Model != nil {
		e.permit(c.Model.Op())
	}
	return name
}

// harmless reports whether a contract's runner can do nothing but call its own model.
func harmless(c *act.Contract) bool {
	permits, _ := c.Grant["permits"].([]any)
	onlyAnswers := c.Model != nil && len(permits) == 0 && !slices.Contains(c.Model.Tools, "behest_ask")
	return c.Compute != nil || c.Pick != nil || onlyAnswers
}

func (e *eval) permit(op string) {
	if e.Grant.Find(op) == nil {
		e.Grant.Permits = append(e.Grant.Permits, &grant.Permit{Name: op, Op: op, Ops: []string{op}})
	}
}

// govern puts the eval under more rules, each of them once.
func (e *eval) govern(rules []*decision.Rule) {
	for _, rule := range rules {
		own := *rule
		if !readsInput(rule) {
			own.Input = nil
		}
		if key := value.Text(own); !e.rules[key] {
			e.rules[key] = true
			e.Policy = append(e.Policy, &own)
		}
	}
}

func readsInput(rule *decision.Rule) bool {
	return slices.ContainsFunc(rule.When.Refs(), func(r expr.Ref) bool { return r.Root == "input" })
}

// rebase keeps a label's classes, and has them come from the first entry of another tree.
func rebase(l *origin.Label) *origin.Label {
	if l == nil {
		return &origin.Label{}
	}
	moved := &origin.Label{Own: origin.Named(1, l.Own.Classes()...), DecidedBy: origin.Named(1, l.DecidedBy.Classes()...)}
	if l.Parts != nil {
		moved.Parts = map[string]*origin.Label{}
	}
	for key, part := range l.Parts {
		moved.Parts[key] = rebase(part)
	}
	return moved
}
