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
func (b *Store) Report(ctx context.Context, p people.Person, id string) (Report, error) {
	summary, err := b.Ledger.Run(id)
	if err != nil {
		return Report{}, err
	} else if summary.Via != Via || summary.Run != id || !access.May(p, access.Follow, summary.Issuer) {
		return Report{}, problem.NotFound.Errorf("%s is no eval of yours; `behest eval FILE` makes one", id)
	}
	r := Report{Run: id, State: summary.State, Cases: []Case{}}
	if summary.Live() {
		return r, nil
	}
	var t *tree.Tree
	if err := b.Ledger.Walk(entry.TreeOf(id), func(folded *tree.Tree, _ *entry.Entry, _ any) bool { t = folded; return true }); err != nil {
		return r, err
	} else if err := b.catchUp(ctx); err != nil {
		return r, err
	}
	run, steps := t.Runs[id], map[string]*act.Step{}
	var list []Invocation
	for _, step := range run.Workflow.Root.Steps {
		// A step's path may hold a space, as in pay.(compensate 2).
		of := strings.Fields(step.Recorded.Of)
		attempt, _ := strconv.Atoi(of[len(of)-1])
		found, err := b.find(p, `i.run = $3 AND step = $4 AND attempt = $5`, of[0], strings.Join(of[1:len(of)-1], " "), attempt)
		if err != nil {
			return r, err
		}
		list, steps[step.Recorded.Of] = append(found, list...), step
	}
	err = b.open(ctx, list, func(x *Envelope) error {
		c := compare(t, run, steps[x.ref()], x)
		*map[string]*int{Better: &r.Better, Worse: &r.Worse, Changed: &r.Changed, Same: &r.Same, Untested: &r.Untested}[c.Verdict]++
		r.Cases = append(r.Cases, c)
		return nil
	})
	return r, err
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
	contract, state := run.Workflow.Acts[name], run.Steps[step.Name]
	c := Case{Invocation: x.Invocation, Note: x.Note, Before: resultOf(x.Version, x.Outcome, x.Output, x.Fault), Ran: !cut}
	switch {
	case state == nil || state.State == tree.Running:
		c.After = Result{Outcome: Untested, Why: "the eval ended first"}
	case state.Fault != nil && state.Effect != nil && state.Effect.State != tree.Done:
		c.After = resultOf("", Untested, nil, state.Fault)
	case state.Fault != nil:
		c.After = resultOf("", outcomeOf(state.Fault.Kind), nil, state.Fault)
	case !cut:
		c.After = Result{Outcome: Done, Output: state.Result.V}
	case !x.Admitted && !x.minted:
		c.After = Result{Outcome: admitted}
	default:
		if c.After = c.Before; x.Outcome != Done {
			break
		}
		if fault := contract.Accept(x.Output, flow.Envelope(t, run, &state.Started, state.Began).Vars); fault != nil {
			c.After = resultOf("", Failed, nil, fault)
		}
	}
	c.After.Version, c.Verdict = contract.Version, verdict(x.Label, c.Before, c.After, contract.Model != nil)
	return c
}
