package gate

import (
	"fmt"
	"time"

	"behest/internal/kernel/act"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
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

// joined finds the call that a proposal repeats, or nil if it is a new one. An Act joins only
// its own, and only one that succeeded: it meets one in doubt only after a person has said to try again.
func joined(run *tree.Run, p Proposal, fingerprint string, within time.Duration, now time.Time) (*tree.Effect, error) {
	earlier := run.Earlier(p.Key, fingerprint, within, now)
	switch {
	case earlier == nil || run.End != nil || earlier.Step != p.Step || p.Step != "" && earlier.State != tree.Done:
		return nil, nil
	case earlier.Fingerprint != fingerprint:
		return nil, fmt.Errorf("the key %s already names another call, %s", value.Brief(p.Key), earlier.ID)
	}
	return earlier, nil
}
