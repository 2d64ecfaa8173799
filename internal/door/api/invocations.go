package api

import (
	"fmt"
	"io"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/learn/eval"
	"behest/internal/problem"
	"behest/internal/run"
)

func (p *Parts) invocationRoutes() {
	route(p, "GET /invocations", "list-invocations", "List the invocations of Acts in the caller's runs, newest first", p.listInvocations)
	streamRoute(p, "GET /envelopes", "export-envelopes",
		"Export the envelopes in the caller's runs, with their labels, as JSON Lines", p.envelopes)
	route(p, "POST /runs/{run}/labels", "label-invocation", "Say whether what an Act did was right", p.label)
	route(p, "GET /stats/acts", "count-invocations", "Count the invocations in the caller's runs, by Act version", p.actStats)
	route(p, "POST /evals", "start-eval", "Start a run that tries a file's Acts on labelled envelopes", p.startEval)
	route(p, "GET /evals/{run}", "show-eval", "Say what got better and worse, once an eval's run has ended", p.showEval)
}

// checkFilter refuses a filter that names a run which the caller may not see.
func (p *Parts) checkFilter(c caller, f *eval.Filter) error {
	if f.Run == "" {
		return nil
	}
	_, err := p.visible(c, f.Run)
	return err
}

func (p *Parts) listInvocations(c caller, in *eval.Filter) ([]eval.Invocation, error) {
	if err := p.checkFilter(c, in); err != nil {
		return nil, err
	}
	return p.Invocations.List(c, c.Person, *in)
}

func (p *Parts) envelopes(c caller, in *eval.Filter) (func(io.Writer) error, error) {
	if err := p.checkFilter(c, in); err != nil {
		return nil, err
	}
	return func(to io.Writer) error {
		return p.Invocations.Envelopes(c, c.Person, *in, func(envelope *eval.Envelope) error {
			_, err := fmt.Fprintln(to, value.Text(envelope))
			return err
		})
	}, nil
}

func (p *Parts) label(c caller, in *runAndBody[eval.Label]) (eval.Invocation, error) {
	v, err := p.Invocations.Labelled(c, c.Person, in.Run, in.Body)
	if err != nil {
		return eval.Invocation{}, err
	}
	label := run.Label{Step: v.Step, Act: v.Act, Version: v.Version, Attempt: v.Attempt, Verdict: in.Body.Label, Note: in.Body.Note}
	err = p.Coordinator.Label(c, c.Person, in.Run, label)
	return v, err
}

type actQuery struct {
	Act string `query:"act"`
}

func (p *Parts) actStats(c caller, in *actQuery) ([]eval.Tally, error) {
	return p.Invocations.Stats(c, c.Person, in.Act)
}

func (p *Parts) startEval(c caller, in *body[wire.EvalRequest]) (eval.Report, error) {
	if err := p.requireConfig(); err != nil {
		return eval.Report{}, err
	}
	budget, err := parseBudget(in.Body.Budget)
	if err != nil {
		return eval.Report{}, err
	}
	file, err := in.Body.Load()
	if err != nil {
		return eval.Report{}, err
	}
	if err := p.checkFilter(c, &in.Body.Filter); err != nil {
		return eval.Report{}, err
	}
	setting := p.Upstreams.Setting(c, p.Upstreams.Current())
	issued, err := p.Invocations.Prepare(c, c.Person, file, in.Body.Filter, budget, setting)
	if err != nil {
		return eval.Report{}, err
	}
	id, err := p.Coordinator.IssueEval(c, c.Person, issued)
	if err != nil {
		return eval.Report{}, err
	}
	return p.Invocations.Report(c, c.Person, id)
}

func parseBudget(byMeter map[string]string) (grant.Budget, error) {
	budget := grant.Budget{}
	for meter, text := range byMeter {
		most, err := value.ParseDecimal(text)
		if err != nil || most.Sign() < 0 {
			return nil, problem.Usage.Errorf("the budget of %s must be a number from 0 up, such as tokens=50000", meter)
		}
		budget[meter] = grant.Limit{Max: most}
	}
	return budget, nil
}

func (p *Parts) showEval(c caller, in *ByRun) (eval.Report, error) {
	return p.Invocations.Report(c, c.Person, in.Run)
}
