package ledger

import "time"

// TimeWrites has note told how long each transaction that appended took. Note must not wait.
func (l *Ledger) TimeWrites(note func(time.Duration)) { l.timed.Store(&note) }

func (l *Ledger) time(began time.Time) {
	if note := l.timed.Load(); note != nil {
		(*note)(time.Since(began))
	}
}
