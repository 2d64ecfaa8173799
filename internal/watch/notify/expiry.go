package notify

import (
	"slices"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/load"
	"behest/internal/store"
)

// ofExpiry gives the warning that a grant is now due, if any, and when to look at it next. Permits that expire
// together share one. None comes in the first half of a permit's term, so a brief one is not warned of as it is issued.
func ofExpiry(event *Event, r *load.Receiver, owed row, link *grant.Link, now time.Time) (_ *Event, next row) {
	d := &event.Data
	var last time.Time
	for _, p := range link.Grant.Permits {
		state, expiry, use := link.State(p, now), link.Expiry(p), link.Usage.Of(p.Name)
		if state != grant.Active && state != grant.Pending || !expiry.After(now) {
			continue
		}
		if store.Micros(expiry) <= owed.round {
			last = expiry
			continue
		}
		if d.ExpiresAt.IsZero() || expiry.Before(d.ExpiresAt) {
			d.ExpiresAt, d.Permits, event.Timestamp = expiry, nil, time.Time{}
		}
		if expiry.Equal(d.ExpiresAt) {
			began := slices.MaxFunc([]time.Time{link.Since, use.Added, use.Renewed}, time.Time.Compare)
			d.Permits, event.Timestamp = append(d.Permits, p.Name), grant.Earliest(event.Timestamp, expiry.Add(-min(r.Warn, expiry.Sub(began)/2)))
		}
	}
	switch {
	case d.Permits == nil:
		// The row remembers a warning until its expiry has passed.
		return nil, row{round: owed.round, due: store.Micros(last)}
	case event.Timestamp.After(now):
		return nil, row{round: owed.round, due: store.Micros(event.Timestamp)}
	}
	event.ID, event.Type = eventID(r.ID, owed.tree, watch, store.Micros(d.ExpiresAt)), Expiring
	return event, row{round: store.Micros(d.ExpiresAt), due: store.Micros(now)}
}
