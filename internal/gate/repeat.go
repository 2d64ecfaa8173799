package gate

import (
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/tree"
)

// defaultOnceWithin is how long an identical call joins a finished one, where it has a cost.
const defaultOnceWithin = 2 * time.Minute

// OnceWithin is how long an identical call joins a finished one.
func OnceWithin(traits operation.Traits) time.Duration {
	switch {
	case traits.OnceWithin != nil:
		return *traits.OnceWithin
	case len(traits.Cost) > 0:
		return defaultOnceWithin
	}
	return 0
}

// repeats finds the call that a submission repeats, or nil if it is a new one.
// A workflow's own steps, a model's turns and the reads of `verify` are always new.
func (a *Attempt) repeats(s Submission) (*tree.Effect, error) {
	if s.Replay != nil {
		if earlier := s.Replay(a.op, tree.Fingerprint(a.op.Name, a.Case.Call.Args)); earlier != nil {
			return earlier, nil
		}
	}
	chosen := a.step == nil || a.step.Chooses() && a.op.Price == nil
	if !chosen || s.verifies != "" {
		return nil, nil
	}
	return joined(a.run, s, tree.Fingerprint(a.op.Name, a.Case.Call.Args), OnceWithin(a.op.Traits), a.tx.Now)
}

// joined finds the earlier call with the same key or arguments, or nil. An Act joins only its own.
func joined(run *tree.Run, s Submission, fingerprint string, within time.Duration, now time.Time) (*tree.Effect, error) {
	earlier := run.Earlier(s.Key, fingerprint, within, now)
	switch {
	case earlier == nil || earlier.Step != s.Step || s.Step != "" && !joinable(run.Steps[s.Step], earlier):
		return nil, nil
	case run.End != nil && (s.Step != "" || s.Key == "" && !unheardWrite(earlier)):
		return nil, nil
	case earlier.Fingerprint != fingerprint:
		return nil, fmt.Errorf("the key %s already names another call, %s", value.Brief(s.Key), earlier.ID)
	}
	return earlier, nil
}

// unheardWrite reports whether a write was sent whose outcome its agent has not had. Even once the
// run has ended, to deny the same call as a new one would tell the agent that it was not made.
func unheardWrite(e *tree.Effect) bool {
	return e.Sends > 0 && e.Changes != operation.Read && (e.Undelivered || e.Pending())
}

// joinable reports whether a step's call succeeded, or failed in the present attempt and may have happened all
// the same. A later attempt meets such a call, or one in doubt, only after a person has said to try again.
func joinable(step *tree.Step, earlier *tree.Effect) bool {
	if earlier.State == tree.EffectDone {
		return true
	}
	inAttempt := slices.ContainsFunc(step.Trail, func(item tree.TrailItem) bool { return item.Effect == earlier })
	return inAttempt && (earlier.Unproven || earlier.Late)
}
