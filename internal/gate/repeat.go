package gate

import (
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/tree"
)

// defaultOnceWithin is how long an identical call joins a finished one, where it has a cost.
const defaultOnceWithin = 2 * time.Minute

func window(traits operation.Traits) time.Duration {
	switch {
	case traits.OnceWithin != nil:
		return *traits.OnceWithin
	case len(traits.Cost) > 0:
		return defaultOnceWithin
	}
	return 0
}

// onceWithin gives an offered Act the window of the operation that it calls.
func onceWithin(w *World, contract *act.Contract) time.Duration {
	if contract.Call == nil {
		return 0
	}
	return window(w.Config.Traits(contract.Call.Op))
}

// joined finds the call that a proposal repeats, or nil if it is a new one. An Act joins only its own.
func joined(run *tree.Run, p Submission, fingerprint string, within time.Duration, now time.Time) (*tree.Effect, error) {
	earlier := run.Earlier(p.Key, fingerprint, within, now)
	switch {
	case earlier == nil || earlier.Step != p.Step || p.Step != "" && !joinable(run.Steps[p.Step], earlier):
		return nil, nil
	case run.End != nil && (p.Step != "" || p.Key == "" && !unheardWrite(earlier)):
		return nil, nil
	case earlier.Fingerprint != fingerprint:
		return nil, fmt.Errorf("the key %s already names another call, %s", value.Brief(p.Key), earlier.ID)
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
	if earlier.State == tree.Done {
		return true
	}
	inAttempt := slices.ContainsFunc(step.Trail, func(b tree.TrailItem) bool { return b.Effect == earlier })
	return inAttempt && (earlier.Unproven || earlier.Late)
}
