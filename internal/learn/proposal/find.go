package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/learn/suggest"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const (
	// Enough is how many approvals make a permit, and how many finished runs a cut.
	Enough = 3
	// Horizon is how many of the latest runs are looked at.
	Horizon = 500
	// mostEvidence bounds the approvals from which one permit is written.
	mostEvidence = 50
)

// task is what the runs show of one person's task file.
type task struct {
	issuer, file, purpose string
	live                  []string
	// permits holds those of its latest run that a cut could only narrow it by.
	permits []*grant.Permit
	// approved and denied are by operation, and used and unused by a permit's name.
	approved, unused map[string][]fact
	denied, used     map[string]bool
}

type fact struct {
	id, effect string
	at         time.Time
}

// List gives the proposals about the runs that a person governs, the latest first.
func (f *Finder) List(ctx context.Context, by people.Person) ([]Proposal, error) {
	tasks, err := f.survey(ctx, by)
	if err != nil {
		return nil, err
	}
	said, err := f.verdicts()
	if err != nil {
		return nil, err
	}
	all := []Proposal{}
	for _, t := range tasks {
		permits, err := f.permits(t, said)
		if err != nil {
			return nil, err
		}
		all = append(all, permits...)
		all = append(all, f.cuts(t, said)...)
	}
	for i, p := range all {
		all[i].ID = "prop_" + value.Digest(p.subject + p.Op + p.YAML)[:12]
	}
	slices.SortFunc(all, func(a, b Proposal) int { return cmp.Or(b.Latest.Compare(a.Latest), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

// permits proposes one for each operation that was approved often enough, and never denied.
func (f *Finder) permits(t *task, said map[string]verdict) (all []Proposal, err error) {
	for op, approvals := range t.approved {
		p, facts := t.propose(Permit, op, approvals, said, f.view.Now())
		if facts == nil || t.denied[op] {
			continue
		}
		if err := f.writePermit(&p, op, facts); err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// cuts proposes to remove each permit that enough runs have finished without.
func (f *Finder) cuts(t *task, said map[string]verdict) (all []Proposal) {
	for _, permit := range t.permits {
		p, facts := t.propose(Cut, permit.Name, t.unused[permit.Name], said, f.view.Now())
		if facts == nil || t.wants(permit) {
			continue
		}
		p.Op = permit.Op
		p.Name = permit.Name
		p.Why = fmt.Sprintf("%d runs finished without using it", len(facts))
		p.Edit = fmt.Sprintf("Remove the permit %s at %s.", permit.Name, cmp.Or(permit.Line, t.file))
		all = append(all, p)
	}
	return all
}

// wants reports whether a permit was used, or was too narrow for a call that a person approved.
func (t *task) wants(p *grant.Permit) bool {
	return t.used[p.Name] || slices.ContainsFunc(p.Ops, func(op string) bool { return len(t.approved[op]) > 0 })
}

// propose keeps the facts that have come since a person last spoke on the subject, or gives none if those are too few.
func (t *task) propose(kind, about string, facts []fact, said map[string]verdict, now time.Time) (Proposal, []fact) {
	p := Proposal{
		Kind:    kind,
		Task:    t.file,
		Purpose: t.purpose,
		Live:    append([]string{}, t.live...),
		subject: value.Digest(value.Text([]string{kind, t.issuer, t.file, about})),
	}
	last := said[p.subject]
	facts = slices.DeleteFunc(facts, func(f fact) bool { return !f.at.After(last.at) })
	if len(facts) < Enough || last.state == Dismissed && now.Sub(last.at) < Quiet {
		return p, nil
	}
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.id, b.id)) })
	for _, f := range facts {
		p.Evidence = append(p.Evidence, f.id)
		p.Latest = f.at
	}
	return p, facts
}

func (f *Finder) writePermit(p *Proposal, op string, facts []fact) error {
	var effects []string
	for _, approval := range facts[max(0, len(facts)-mostEvidence):] {
		effects = append(effects, approval.effect)
	}
	permit, err := suggest.Permit(f.view, effects)
	if err != nil {
		return err
	}
	p.Op = op
	p.Why = fmt.Sprintf("it was approved %d times, and never denied", len(facts))
	p.YAML = permit
	p.Edit = fmt.Sprintf("Add to the permits of %s:\n  %s", p.Task, strings.ReplaceAll(strings.TrimSpace(permit), "\n", "\n  "))
	return nil
}

// survey reads the latest runs that a person governs, and groups them by issuer and task file.
func (f *Finder) survey(ctx context.Context, by people.Person) ([]*task, error) {
	runs, err := f.view.Runs(index.Filter{Issuer: access.Scope(by), Limit: Horizon})
	if err != nil {
		return nil, err
	}
	tasks := map[[2]string]*task{}
	see := func(s *ledger.Snapshot, run *tree.Run) error {
		if run.File == "" {
			return nil // An eval has no task to edit.
		}
		key := [2]string{run.Issuer, run.File}
		if tasks[key] == nil {
			tasks[key] = newTask(run)
		}
		tasks[key].see(s.Tree, run)
		return nil
	}
	for _, run := range runs {
		if err := f.view.ReadRun(ctx, run.Run, see); err != nil && !errors.Is(err, ledger.ErrErased) && !errors.Is(err, ledger.ErrSetAside) {
			return nil, err
		}
	}
	return slices.Collect(maps.Values(tasks)), nil
}

func newTask(latest *tree.Run) *task {
	t := &task{
		issuer:   latest.Issuer,
		file:     latest.File,
		purpose:  latest.Purpose,
		approved: map[string][]fact{},
		unused:   map[string][]fact{},
		denied:   map[string]bool{},
		used:     map[string]bool{},
	}
	// To cut a permit that asks could let its calls through another, and one for a compensation is meant to lie unused.
	for _, p := range latest.Grant.Permits {
		if !p.Ask && !latest.Compensates {
			t.permits = append(t.permits, p)
		}
	}
	return t
}

func (t *task) see(of *tree.Tree, run *tree.Run) {
	if run.End == nil {
		t.live = append(t.live, run.ID)
	}
	for _, p := range run.Grant.Permits {
		// A call that came to nothing has given its use back, and still shows that the permit is wanted.
		if use := run.Link.Usage.Of(p.Name); !use.Last.IsZero() || use.Count > 0 {
			t.used[p.Name] = true
		} else if run.State() == tree.RunDone {
			t.unused[p.Name] = append(t.unused[p.Name], fact{id: run.ID, at: run.Ended})
		}
	}
	// No permit lifts a rule, a budget or a permit that asks.
	beyondPermits := func(r decision.Reason) bool {
		return r.Link != run.ID || r.Code != decision.CodeOutsideGrant && r.Code != decision.CodeSpent
	}
	for _, r := range of.Requests {
		switch {
		case r.Kind != entry.AskApproval:
		case r.State == tree.RequestDenied:
			t.denied[r.Effect.Op] = true
		case r.State == tree.RequestApproved && !slices.ContainsFunc(r.Reasons, beyondPermits):
			t.approved[r.Effect.Op] = append(t.approved[r.Effect.Op], fact{r.ID, r.Effect.ID, r.Last().At})
		}
	}
}
