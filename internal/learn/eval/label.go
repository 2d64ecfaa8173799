package eval

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/problem"
)

// Label is a person's judgement of an invocation. A later one replaces it.
type Label struct {
	Step    string `json:"step" doc:"The step's path, such as pay or orders[3].refund."`
	Attempt int    `json:"attempt,omitempty" minimum:"0" doc:"From 1. The default is the last."`
	Label   string `json:"label" enum:"right,wrong" doc:"Whether what the Act did with its input was right."`
	Note    string `json:"note,omitempty" maxLength:"10000"`
}

// Labelled checks a label of a run that the person governs, and gives its invocation as it will be once the label is recorded.
func (s *Store) Labelled(ctx context.Context, p people.Person, run string, l Label) (Invocation, error) {
	if l.Label != Right && l.Label != Wrong {
		return Invocation{}, problem.Usage.Errorf("a label is %s or %s", Right, Wrong)
	}
	if err := s.catchUp(ctx); err != nil {
		return Invocation{}, err
	}
	found, err := s.find(p, `run = $3 AND step = $4 AND (attempt = $5 OR $5 = 0) ORDER BY attempt DESC`, run, l.Step, l.Attempt)
	if err != nil {
		return Invocation{}, err
	}
	if len(found) == 0 {
		return Invocation{}, problem.NotFound.Errorf("%s has no such invocation at the step %q; "+
			"`behest invocations --run %[1]s` lists those that can be labelled, "+
			"which leaves out a call, compute or pick that is written in place of a named Act", run, l.Step)
	}
	v := found[0]
	if v.Outcome == Running {
		return Invocation{}, problem.Conflict.Errorf("%s has not finished at the step %s; label it when it has", v.Act, v.Step)
	}
	v.Label = l.Label
	v.LabelledBy = p.Name
	return v, nil
}
