package limit

import (
	"slices"
	"time"
)

// patience is how long a free turn is kept for one who does not come for it.
const patience = time.Second

// line gives out turns in rotation: whoever has had one goes to the back, however many more they want.
// All who wait must ask again whenever a turn may have come free, and once a minute. The zero line is empty.
type line struct {
	waiting []*waiter
	asked   time.Time
}

type waiter struct {
	name string
	// called is when a turn was first kept for it, since it last asked.
	called time.Time
}

// Ask reports whether name may have one of the free turns, and otherwise keeps its place.
// One who then takes the turn must Leave.
func (l *line) Ask(name string, free int, now time.Time) bool {
	l.waiting = slices.DeleteFunc(l.waiting, func(w *waiter) bool {
		return w.name != name && !w.called.IsZero() && now.Sub(w.called) >= patience
	})
	l.asked = now
	place := slices.IndexFunc(l.waiting, func(w *waiter) bool { return w.name == name })
	if place >= 0 {
		l.waiting[place].called = time.Time{}
	} else {
		place = len(l.waiting)
		if place >= free {
			l.waiting = append(l.waiting, &waiter{name: name})
		}
	}
	for _, ahead := range l.waiting[:place] {
		if free > 0 && ahead.called.IsZero() {
			ahead.called = now
		}
	}
	return place < free
}

// Leave gives up a place, and reports whether the line is now empty.
func (l *line) Leave(name string) bool {
	l.waiting = slices.DeleteFunc(l.waiting, func(w *waiter) bool { return w.name == name })
	return len(l.waiting) == 0
}

// Deserted reports whether all who were in the line have given up.
func (l *line) Deserted(now time.Time) bool { return now.Sub(l.asked) > 3*time.Minute }
