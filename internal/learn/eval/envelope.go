package eval

import (
	"context"
	"errors"
	"slices"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// Envelope is an invocation with all that it was given, and what came of it.
type Envelope struct {
	Invocation
	Input     any                 `json:"input"`
	Origins   map[string][]string `json:"origins"`
	DecidedBy map[string][]string `json:"decided_by"`
	Ages      map[string]float64  `json:"age_seconds"`
	Mandate   any                 `json:"mandate"`
	Domains   []string            `json:"domains" doc:"The security domains that its tree had read."`
	Output    any                 `json:"output,omitempty"`
	Fault     *act.Fault          `json:"fault,omitempty"`
	Note      string              `json:"note,omitempty"`

	input         origin.Value
	circumstances *act.EnvelopeFacts
	// read is the origins of all that its tree had read, and policy the rules of the tasks above it.
	read   origin.Set
	policy []*decision.Rule
	// minted says that it was given a capability, so a refusal was its runner's.
	minted bool
}

// Envelopes gives those of the invocations that a filter selects, tree by tree. An erased run has none.
func (s *Store) Envelopes(ctx context.Context, p people.Person, f Filter, found func(*Envelope) error) error {
	f.kept = true
	list, err := s.List(ctx, p, f)
	if err != nil {
		return err
	}
	return s.open(ctx, p, list, found)
}

// open reads the envelopes of a list that is newest first.
func (s *Store) open(ctx context.Context, p people.Person, list []Invocation, found func(*Envelope) error) error {
	var trees []string
	wanted := map[string]map[int64]Invocation{}
	for _, v := range slices.Backward(list) {
		if wanted[v.tree] == nil {
			trees = append(trees, v.tree)
			wanted[v.tree] = map[int64]Invocation{}
		}
		wanted[v.tree][v.seq] = v
	}
	for _, id := range trees {
		governs, err := s.governs(p, id)
		if err != nil {
			return err
		}
		if !governs {
			continue
		}
		envelopes, err := s.read(id, wanted[id])
		if errors.Is(err, ledger.ErrErased) {
			continue
		}
		if err != nil {
			return err
		}
		for _, x := range envelopes {
			if err := found(x); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// governs asks the list of runs, whose rows are authenticated. The issuer in the table of invocations is only good for listing.
func (s *Store) governs(p people.Person, id string) (bool, error) {
	run, err := s.view.Run(entry.RunID(id))
	if err != nil {
		return false, err
	}
	return access.May(p, access.ListAll, "") || run.Issuer == p.Name, nil
}

// read gives the envelopes of the invocations that some of a tree's entries started.
func (s *Store) read(id string, wanted map[int64]Invocation) (all []*Envelope, err error) {
	type place struct{ run, step string }
	type attempt struct {
		place
		number int
	}
	running := map[place]*Envelope{}
	byAttempt := map[attempt]*Envelope{}
	err = s.view.Walk(id, func(t *tree.Tree, e *entry.Entry, payload any) bool {
		at := place{run: e.Run, step: e.Step}
		if v, ok := wanted[e.Seq]; ok {
			x := envelopeOf(v, t, t.Runs[e.Run], payload.(*entry.Started))
			all = append(all, x)
			running[at] = x
			byAttempt[attempt{at, v.Attempt}] = x
		}
		x := running[at]
		switch {
		case e.Kind == entry.StepLabelled:
			if labelled := byAttempt[attempt{at, e.LabelledAttempt()}]; labelled != nil {
				labelled.Note = payload.(*entry.Ended).Note
			}
		case x == nil:
		case e.Kind == entry.StepAdmitted:
			x.minted = true
		case e.Fault != "" || e.Kind == entry.StepEnded:
			step := t.Runs[e.Run].Steps[e.Step]
			x.Output = step.Result().V
			x.Fault = step.Fault
			delete(running, at)
		}
		return true
	})
	return all, err
}

func envelopeOf(v Invocation, t *tree.Tree, run *tree.Run, started *entry.Started) *Envelope {
	c := flow.EnvelopeFacts(t, run, started, t.At)
	x := &Envelope{
		Invocation:    v,
		Input:         started.Input.V,
		Origins:       map[string][]string{},
		DecidedBy:     map[string][]string{},
		Ages:          map[string]float64{},
		Mandate:       c.Mandate.V,
		Domains:       append([]string{}, t.Domains...),
		input:         started.Input,
		circumstances: c,
		read:          t.Origins,
	}
	for name, age := range c.Ages {
		label := started.Input.Label.Field(name).Flat()
		x.Origins[name] = label.Own.Classes()
		x.DecidedBy[name] = label.DecidedBy.Classes()
		x.Ages[name] = age.Seconds()
	}
	for _, above := range run.Chain() {
		x.policy = append(x.policy, above.Policy...)
	}
	return x
}
