package connector

import (
	"slices"
	"sync"

	"behest/internal/kernel/operation"
)

// maxExpiries bounds the calls that one connector remembers as turned away.
const maxExpiries = 4096

// Expiries lets each call be turned away once for an expired token, and once for an expired session.
// An upstream that rejects new ones too then fails the call, rather than have it held and sent for ever.
// The zero value is ready for use.
type Expiries struct {
	mu   sync.Mutex
	seen []expiry
}

type expiry struct {
	key    string
	status int
}

// Outcome is that of a call which was answered with status because its token or session had
// expired, once a new one is to be had: a [*NotDone] the first time, and a failure the second.
func (e *Expiries) Outcome(call Call, status int, cause error) (operation.Result, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	this := expiry{key: call.Key, status: status}
	if i := slices.Index(e.seen, this); i >= 0 {
		e.seen = slices.Delete(e.seen, i, i+1)
		return operation.Failure(cause.Error() + ", and did so to a new one too; check the connector's url and auth"), nil
	}
	if len(e.seen) == maxExpiries {
		e.seen = slices.Delete(e.seen, 0, 1)
	}
	e.seen = append(e.seen, this)
	return operation.Result{}, TurnedAway(status, cause)
}

// TurnedAway is the error of a call that was sent, and answered with a status that invites another try.
func TurnedAway(status int, cause error) error {
	return &NotDone{Err: &Away{Status: status, Err: cause}}
}
