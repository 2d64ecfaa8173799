package eval

import (
	"context"
	"strconv"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// Report is what an eval has found. It has no cases until its run has ended.
type Report struct {
	Run      string `json:"run"`
	State    string `json:"state" doc:"That of its run."`
	Better   int    `json:"better"`
	Worse    int    `json:"worse"`
	Changed  int    `json:"changed" doc:"They differ in a way that the label cannot judge."`
	Same     int    `json:"same"`
	Untested int    `json:"untested" doc:"A model call was denied or gave no answer."`
	Cases    []Case `json:"cases"`
}

// Case is one labelled envelope under the changed contract.
type Case struct {
	Invocation
	Note    string `json:"note,omitempty"`
	Verdict string `json:"verdict" enum:"better,worse,changed,same,untested"`
	Before  Result `json:"before"`
	After   Result `json:"after"`
	Ran     bool   `json:"ran" doc:"False where the runner could have had an effect, so that its recorded result stands in."`
}

// Result is what came of an envelope.
type Result struct {
	Version string `json:"version"`
	Outcome string `json:"outcome" doc:"As in an invocation; or admitted, where no runner has ever had it; or untested."`
	Output  any    `json:"output,omitempty"`
	Why     string `json:"why,omitempty"`
}

// Report compares an eval's steps with the invocations that they repeat, by the labels that those have now.
func (s *Store) Report(ctx context.Context, p people.Person, id string) (Report, error) {
	summary, err := s.view.Run(id)
	if err != nil {
		return Report{}, err
	}
	if summary.Via != Via || summary.Run != id || !access.May(p, access.Follow, summary.Issuer) {
		return Report{}, problem.NotFound.Errorf("%s is no eval of yours; `behest eval FILE` makes one", id)
	}
	r := Report{Run: id, State: summary.State, Cases: []Case{}}
	if summary.Live() {
		return r, nil
	}
	// The tree is read for long, and others with it, so this takes a fold of its own.
	var t *tree.Tree
	err = s.view.Walk(entry.TreeOf(id), func(folded *tree.Tree, _ *entry.Entry, _ any) bool {
		t = folded
		return true
	})
	if err != nil {
		return r, err
	}
	if err := s.catchUp(ctx); err != nil {
		return r, err
	}
	run := t.Runs[id]
	steps := map[string]*act.Step{}
	var list []Invocation
	for _, step := range run.Workflow.Root.Steps {
		found, err := s.findByRef(p, step.Recorded.Of)
		if err != nil {
			return r, err
		}
		list = append(found, list...)
		steps[step.Recorded.Of] = step
	}
	err = s.open(ctx, p, list, func(x *Envelope) error {
		r.add(compare(t, run, steps[x.ref()], x))
		return t.Err()
	})
	return r, err
}

// findByRef finds the invocation that [Invocation.ref] names, if the person governs its run.
func (s *Store) findByRef(p people.Person, ref string) ([]Invocation, error) {
	// A step's path may hold a space, as in pay.(compensate 2).
	words := strings.Fields(ref)
	last := len(words) - 1
	attempt, _ := strconv.Atoi(words[last])
	return s.find(p, `run = $3 AND step = $4 AND attempt = $5`, words[0], strings.Join(words[1:last], " "), attempt)
}

func (r *Report) add(c Case) {
	r.Cases = append(r.Cases, c)
	switch c.Verdict {
	case Better:
		r.Better++
	case Worse:
		r.Worse++
	case Changed:
		r.Changed++
	case Same:
		r.Same++
	case Untested:
		r.Untested++
	}
}

func resultOf(version, outcome string, output any, fault *act.Fault) Result {
	r := Result{Version: version, Outcome: outcome, Output: output}
	if fault != nil {
		r.Why = fault.Message
	}
	return r
}

func compare(t *tree.Tree, run *tree.Run, step *act.Step, x *Envelope) Case {
	name, cut := strings.CutSuffix(step.Act, admissionOnly)
	contract := run.Workflow.Acts[name]
	state := run.Steps[step.Name]
	c := Case{Invocation: x.Invocation, Note: x.Note, Before: resultOf(x.Version, x.Outcome, x.Output, x.Fault), Ran: !cut}
	switch {
	case state == nil || state.State == tree.StepRunning:
		c.After = Result{Outcome: Untested, Why: "the eval ended first"}
	case state.Fault != nil && state.Effect != nil && state.Effect.State != tree.EffectDone:
		c.After = resultOf("", Untested, nil, state.Fault)
	case state.Fault != nil:
		c.After = resultOf("", outcomeOf(state.Fault.Kind), nil, state.Fault)
	case !cut:
		c.After = Result{Outcome: Done, Output: state.Result().V}
	case !x.Admitted && !x.minted:
		c.After = Result{Outcome: admitted}
	default:
		c.After = c.Before
		if x.Outcome != Done {
			break
		}
		if fault := contract.Accept(x.Output, flow.Envelope(t, run, state.Started(), state.Began).Vars); fault != nil {
			c.After = resultOf("", Failed, nil, fault)
		}
	}
	c.After.Version = contract.Version
	c.Verdict = verdict(x.Label, c.Before, c.After, contract.Model != nil)
	return c
}
