package folders

import (
	"context"
	"errors"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/workspace"
)

// Answer carries out a yes or a no to a request of kind changes, from a person whom it concerns.
func (k *Keeper) Answer(ctx context.Context, by people.Person, id string, answered entry.Answered) (report.Changed, error) {
	var changed report.Changed
	err := k.withRequest(ctx, id, func(s *session, held []batch) (err error) {
		if answered.Verdict == entry.Deny {
			changed, err = s.decline(ctx, by, id, answered, held)
		} else {
			changed, err = s.approve(ctx, by, id, answered, held)
		}
		return err
	})
	return changed, err
}

// withRequest calls fn with the held changes, if a request is open and is about exactly those.
func (k *Keeper) withRequest(ctx context.Context, id string, fn func(*session, []batch) error) error {
	keeper, err := k.id()
	if err != nil {
		return err
	}
	check := func(seen *ledger.Snapshot) error {
		r := seen.Tree.Requests[id]
		switch {
		case r == nil || r.Changes == nil:
			return problem.NotFound.Errorf("%s is no request about changes", id)
		case r.State != tree.RequestOpen:
			return noLongerOpen(r, requestOf(seen.Tree, r.Changes.Keeper))
		case r.Changes.Keeper != keeper:
			return problem.Conflict.Errorf("the changes of %s are in the home of the server at %s; answer it there", id, r.Changes.Server)
		}
		return nil
	}
	if err := k.ledger.Read(ctx, entry.TreeOf(id), check); err != nil {
		return err
	}
	return k.with(ctx, id, func(s *session) error {
		if err := s.ask(ctx); err != nil {
			return err
		}
		if err := k.ledger.Read(ctx, entry.TreeOf(id), check); err != nil {
			return err
		}
		return fn(s, s.waiting(workspace.Held))
	})
}

func noLongerOpen(r, open *tree.Request) error {
	if r.State == tree.RequestClosed && open != nil {
		return problem.Conflict.Errorf("the held changes are no longer those of %s; look at %s, which has taken its place", r.ID, open.ID)
	}
	return problem.Conflict.Errorf("%s is no longer open: it was %s", r.ID, r.State)
}

// recordAnswer leaves the request in a state.
func (s *session) recordAnswer(tx *ledger.Tx, r *tree.Request, by people.Person, answered entry.Answered, state tree.RequestState) {
	subject := gate.AboutRequest(entry.RequestAnswered, r, state)
	subject.By = by.Name
	tx.Append(subject, &answered)
	s.asked = ""
}

// decline drops the held changes. Their content stays in the records, where a person can still apply them.
func (s *session) decline(ctx context.Context, by people.Person, id string, answered entry.Answered, held []batch) (report.Changed, error) {
	if err := s.mark(""); err != nil {
		return report.Changed{}, err
	}
	err := s.update(ctx, func(tx *ledger.Tx, _ *tree.Run) error {
		s.recordAnswer(tx, tx.Tree.Requests[id], by, answered, tree.RequestDenied)
		return nil
	})
	if err != nil {
		return report.Changed{}, err
	}
	for _, b := range held {
		err = errors.Join(err, b.folder.record.Decline(b.changes))
	}
	return s.conclude(ctx, held, nil, err)
}

// approve applies the held changes, unless they need another person's yes too.
func (s *session) approve(ctx context.Context, by people.Person, id string, answered entry.Answered, held []batch) (report.Changed, error) {
	if s.keeper.gate.Paused() {
		return report.Changed{}, gate.ErrPaused
	}
	if err := s.mark(""); err != nil {
		return report.Changed{}, err
	}
	var approvals []decision.Approval
	var lacking []decision.Reason
	err := s.update(ctx, func(tx *ledger.Tx, _ *tree.Run) error {
		r := tx.Tree.Requests[id]
		earlier, err := s.approvalsOf(tx, r)
		if err != nil {
			return err
		}
		answered.Shown = keysOf(r.Reasons)
		approvals = slices.Concat(earlier, []decision.Approval{{By: by.Name, Shown: answered.Shown}})
		lacking, err = s.stillLacking(tx, r, held, approvals)
		if err != nil {
			return err
		}
		state := tree.RequestApproved
		if len(lacking) > 0 {
			state = tree.RequestOpen
		}
		s.recordAnswer(tx, r, by, answered, state)
		return nil
	})
	if err != nil {
		return report.Changed{}, errors.Join(err, s.finish(ctx))
	}
	if len(lacking) > 0 {
		changed, err := s.conclude(ctx, nil, nil, nil)
		changed.Needs = needs(lacking, s.issuer)
		return changed, err
	}
	return s.carryOutAll(ctx, held, approvals)
}

// stillLacking gives the reasons that were shown, and that only somebody else can lift. It refuses a last approval that lifts none.
func (s *session) stillLacking(tx *ledger.Tx, r *tree.Request, held []batch, approvals []decision.Approval) ([]decision.Reason, error) {
	run := tx.Tree.Runs[r.Run]
	before, err := s.reasonsAgainst(tx, run, held, approvals[:len(approvals)-1])
	if err != nil {
		return nil, err
	}
	after, err := s.reasonsAgainst(tx, run, held, approvals)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(after, isOutsideRole); i >= 0 {
		return nil, problem.Forbidden.Errorf("%s", after[i].Message)
	}
	notAsked := func(reason decision.Reason) bool {
		return reason.Denies || !slices.ContainsFunc(r.Reasons, func(shown decision.Reason) bool { return shown.Key() == reason.Key() })
	}
	lacking := slices.DeleteFunc(after, notAsked)
	if len(lacking) > 0 && len(lacking) == len(slices.DeleteFunc(before, notAsked)) {
		return nil, problem.Forbidden.Errorf("the changes stay held: they need %s", needs(lacking, s.issuer))
	}
	return lacking, nil
}

func isOutsideRole(r decision.Reason) bool { return r.Code == decision.CodeOutsideRole }

// approvalsOf gives those of a request's approvals that still count. The request may be nil.
func (s *session) approvalsOf(tx *ledger.Tx, r *tree.Request) ([]decision.Approval, error) {
	if r == nil {
		return nil, nil
	}
	var approvals []decision.Approval
	roles := s.set.Config.Roles
	for _, answer := range r.Answers {
		person, err := people.Find(tx, answer.By)
		if err != nil {
			return nil, err
		}
		lacksFolder := func(f *folder) bool { return decision.RoleLacks(roles[person.Role], f.path, true) != "" }
		if !person.Disabled && !slices.ContainsFunc(s.folders, lacksFolder) {
			approvals = append(approvals, decision.Approval{By: answer.By, Shown: answer.Shown})
		}
	}
	return approvals, nil
}

// keysOf gives what a yes to these reasons waives. That a person must decide is always among it, since one has.
func keysOf(reasons []decision.Reason) []string {
	keys := []string{decision.Reason{Code: decision.CodeHeld}.Key()}
	for _, reason := range reasons {
		if !slices.Contains(keys, reason.Key()) {
			keys = append(keys, reason.Key())
		}
	}
	return keys
}

func needs(reasons []decision.Reason, issuer string) string {
	var all []string
	for _, reason := range reasons {
		all = append(all, reason.Needs(issuer))
	}
	return strings.Join(slices.Compact(all), ", and ")
}

// carryOutAll is [session.carryOut] on a person's word.
func (s *session) carryOutAll(ctx context.Context, batches []batch, approvals []decision.Approval) (report.Changed, error) {
	var done, left []batch
	var effects []string
	var err error
	for _, b := range batches {
		var out outcome
		out, err = s.carryOut(ctx, b, approvals)
		if err != nil {
			break
		}
		if out.effect != "" {
			effects = append(effects, out.effect)
		}
		succeeded := func(c workspace.Change) bool { return reached(b.op, c) }
		done = append(done, b.of(slices.DeleteFunc(slices.Clone(out.tried), func(c workspace.Change) bool { return !succeeded(c) })))
		left = append(left, b.of(slices.DeleteFunc(out.tried, succeeded)))
		for _, r := range out.refused {
			left = append(left, b.of(explained(r, s.issuer)))
		}
	}
	changed, err := s.conclude(ctx, done, left, err)
	changed.Effects = effects
	return changed, err
}

// explained gives refused changes, each with the gate's reasons in place of its own.
func explained(r refusal, issuer string) []workspace.Change {
	words := "is refused, since " + decision.Explain(r.reasons)
	if !slices.ContainsFunc(r.reasons, func(reason decision.Reason) bool { return reason.Denies }) {
		words = "needs " + needs(r.reasons, issuer)
	}
	changes := slices.Clone(r.changes)
	for i := range changes {
		changes[i].Why.Words = words
	}
	return changes
}

// conclude brings the copies and the request up to date with what a person has done, and reports it.
func (s *session) conclude(ctx context.Context, done, left []batch, failure error) (report.Changed, error) {
	errs := []error{failure}
	if s.copies != nil {
		errs = append(errs, s.sync(ctx, workspace.Quiet))
	}
	errs = append(errs, s.finish(ctx))
	request, err := s.openRequest(ctx)
	changed := report.Changed{Run: s.run, Request: request}
	changed.Done, changed.TotalDone = reported(done)
	changed.Left, changed.TotalLeft = reported(left)
	return changed, errors.Join(append(errs, err)...)
}

// openRequest gives the id of the request for the changes that are held here, if there is one.
func (s *session) openRequest(ctx context.Context) (id string, _ error) {
	keeper, err := s.keeper.id()
	if err != nil {
		return "", err
	}
	err = s.keeper.ledger.Read(ctx, entry.TreeOf(s.run), func(seen *ledger.Snapshot) error {
		if r := requestOf(seen.Tree, keeper); r != nil {
			id = r.ID
		}
		return nil
	})
	return id, err
}
