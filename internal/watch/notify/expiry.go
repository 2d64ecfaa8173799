package notify

import (
	"slices"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/load/config"
	"behest/internal/store"
)

// ofExpiry gives the warning that a grant is now due, if any, and when to look at it next.
func ofExpiry(event *Event, r *config.Receiver, owed row, link *grant.Link, now time.Time) (*Event, row) {
	w, warnedOf := nextWarning(link, r.Warn, owed.round, now)
	if w.permits == nil {
		// The row remembers a warning until its expiry has passed.
		return nil, row{round: owed.round, due: store.Micros(warnedOf)}
	}
	if w.at.After(now) {
		return nil, row{round: owed.round, due: store.Micros(w.at)}
	}
	event.ID = eventID(r.ID, owed.tree, expirySeq, store.Micros(w.expiry))
	event.Type = Expiring
	event.Timestamp = w.at
	event.Data.ExpiresAt = w.expiry
	event.Data.Permits = w.permits
	return event, row{round: store.Micros(w.expiry), due: store.Micros(now)}
}

// warning is about the permits that expire together.
type warning struct {
	permits    []string
	expiry, at time.Time
}

// nextWarning finds the first expiry of a usable permit after the last that was warned of. It also gives an expiry that has been
// warned of and is yet to come, if any. No warning comes in the first half of a permit's term, so a brief one has none as it is issued.
func nextWarning(link *grant.Link, ahead time.Duration, lastWarned int64, now time.Time) (w warning, warnedOf time.Time) {
	for _, p := range link.Grant.Permits {
		state := link.State(p, now)
		expiry := link.Expiry(p)
		usable := state == grant.Active || state == grant.Pending
		if !usable || !expiry.After(now) {
			continue
		}
		if store.Micros(expiry) <= lastWarned {
			warnedOf = expiry
			continue
		}
		if w.expiry.IsZero() || expiry.Before(w.expiry) {
			w = warning{expiry: expiry}
		}
		if expiry.Equal(w.expiry) {
			use := link.Usage.Of(p.Name)
			began := slices.MaxFunc([]time.Time{link.Since, use.Added, use.Renewed}, time.Time.Compare)
			w.permits = append(w.permits, p.Name)
			w.at = grant.Earliest(w.at, expiry.Add(-min(ahead, expiry.Sub(began)/2)))
		}
	}
	return w, warnedOf
}
