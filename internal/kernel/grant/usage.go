package grant

import (
	"time"

	"behest/internal/kernel/value"
)

// Usage is what one link of a chain has used. The zero Usage has used nothing.
type Usage struct {
	Permits map[string]*Use
	Meters  map[string]*Tally
	// Calls follows every allowed call, and Writes those that are no reads.
	Calls, Writes Activity
	// Suspension is set from when the whole grant is suspended until any of it is renewed.
	Suspension *Suspension
	// Revoked holds when each permit that was revoked by name was.
	Revoked map[string]time.Time
}

// Activity is a grant's activity. A renewal counts as some.
type Activity struct {
	Last time.Time
	// WentIdle is when the grant last went idle. Later activity does not undo it.
	WentIdle time.Time
}

// Suspension is a suspension by a person or an event. Entry recorded the latest of its causes.
type Suspension struct {
	Since time.Time
	Entry int64
	Why   string
}

// Use is what one permit has used.
type Use struct {
	Count                           int
	Sums                            map[string]value.Decimal
	Added, Renewed, Last, LastWrite time.Time
	// LastCall is the entry that holds the last call charged to it.
	LastCall   int64
	Suspension *Suspension
}

// Of gives a permit's use, to read.
func (u *Usage) Of(permit string) Use {
	if use := u.Permits[permit]; use != nil {
		return *use
	}
	return Use{}
}

// Edit gives a permit's use, to change.
func (u *Usage) Edit(permit string) *Use {
	if u.Permits == nil {
		u.Permits = map[string]*Use{}
	}
	if u.Permits[permit] == nil {
		u.Permits[permit] = &Use{Sums: map[string]value.Decimal{}}
	}
	return u.Permits[permit]
}

// Charge adds to a meter on behalf of an entry. Entries and times only go up.
func (u *Usage) Charge(meter string, entry int64, at time.Time, amount value.Decimal) {
	if u.Meters == nil {
		u.Meters = map[string]*Tally{}
	}
	t := u.Meters[meter]
	if t == nil {
		t = &Tally{}
		u.Meters[meter] = t
	}
	t.add(entry, at, amount)
}
