package upstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"behest/internal/connector"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// A connector that is down has a row in outages. A node looks for the row only once it has met the
// outage itself or seen it at a sweep, so a healthy call asks the database nothing.

const (
	probeTimeout = 5 * time.Second
	// SoonestProbe and latestProbe bound the time between two probes, which is a quarter of the outage so far.
	SoonestProbe = time.Second
	latestProbe  = 30 * time.Second
)

type outage struct {
	connector, why string
	since, probeAt time.Time
	// answered means that the upstream takes connections, so that a probe has to ask it something.
	answered bool
}

// outages reads one connector's row or, given no name, all.
func outages(q store.Querier, only string) ([]outage, error) {
	const query = `SELECT connector, since, why, answered, probe_at FROM outages WHERE $1 IN ('', connector) ORDER BY connector`
	var all []outage
	var o outage
	var since, probeAt int64
	err := store.Each(q, query, []any{only}, []any{&o.connector, &since, &o.why, &o.answered, &probeAt}, func() error {
		o.since = time.UnixMicro(since).UTC()
		o.probeAt = time.UnixMicro(probeAt).UTC()
		all = append(all, o)
		return nil
	})
	return all, err
}

// IsDown reports whether a connector's calls are held.
func (m *Monitor) IsDown(q store.Querier, name string) bool {
	s := m.status(name)
	if !s.suspect.Load() {
		return false
	}
	found, err := outages(q, name)
	if len(found) > 0 {
		return true
	}
	if err != nil {
		return false
	}
	if s.suspect.CompareAndSwap(true, false) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.limit.Warm(m.ledger.Now())
	}
	return false
}

// trip opens a connector's breaker.
func (m *Monitor) trip(name string, cause error, answered bool) error {
	if m.IsDown(m.store, name) {
		return nil
	}
	why := fmt.Sprintf("%.1000s", strings.ReplaceAll(m.scrub(cause.Error()), "\x00", ""))
	return m.ledger.Update(m.background.Context(), entry.HomeTree, func(tx *ledger.Tx) error {
		tx.After(func() { m.status(name).suspect.Store(true) })
		found, err := outages(tx, name)
		if err != nil || found != nil {
			return err
		}
		next := tx.Now.Add(SoonestProbe)
		tx.Exec(`INSERT INTO outages VALUES ($1, $2, $3, $4, $5)`,
			name, store.Micros(tx.Now), strings.ToValidUTF8(why, ""), answered, store.Micros(next))
		tx.Alarm(entry.HomeTree, next)
		// The rest may be a process's own output, and the home's entries are never erased.
		headline, _, _ := strings.Cut(why, "\n")
		tx.Append(breakerOpened.on(name), map[string]any{"why": headline})
		return nil
	})
}

// probe gives the cause if a connector is down. One that cannot say, or fails in a way that needs a person, counts as up.
func (m *Monitor) probe(set *Set, name string, ask bool) error {
	prober, ok := set.Connector(name).(connector.Prober)
	if !ok {
		return nil
	}
	_, err, _ := m.status(name).probing.Do(fmt.Sprintf("%p %t", set.handles[name], ask), func() (any, error) {
		ctx, cancel := context.WithTimeout(m.background.Context(), probeTimeout)
		defer cancel()
		return nil, prober.Probe(ctx, ask)
	})
	if err == nil {
		return nil
	}
	if next := set.successor(name, m.current); next != nil {
		return m.probe(next, name, ask)
	}
	if _, away := errors.AsType[*connector.Away](err); !away {
		return nil
	}
	return err
}

// Suspect finds out whether a call's failure was its whole connector's.
func (m *Monitor) Suspect(name string) {
	if m.IsDown(m.store, name) {
		return
	}
	if cause := m.probe(m.current(), name, true); cause != nil {
		_ = m.trip(name, cause, true) // If that is lost, the next call finds the same.
	}
}

// ProbeOutages probes each connector that is down, if its probe is due or early is set, and lifts the limits that have run their time.
func (m *Monitor) ProbeOutages(ctx context.Context, early bool) error {
	all, unread := outages(m.store, "")
	set := m.current()
	errs := make([]error, len(all))
	var probes sync.WaitGroup
	for i, o := range all {
		m.status(o.connector).suspect.Store(true)
		if early || !m.ledger.Now().Before(o.probeAt) {
			probes.Go(func() {
				defer panics.Into(&errs[i])
				errs[i] = m.reprobe(ctx, set, o)
			})
		}
	}
	probes.Wait()
	m.liftLimits()
	return errors.Join(append(errs, unread)...)
}

// reprobe closes a connector's breaker if it is back, and otherwise sets the time of its next probe.
func (m *Monitor) reprobe(ctx context.Context, set *Set, o outage) error {
	stillDown := m.probe(set, o.connector, o.answered) != nil
	return m.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		found, err := outages(tx, o.connector)
		if err != nil {
			return err
		}
		overtaken := found == nil || found[0] != o
		stopping := m.background.Context().Err() != nil
		if overtaken || stopping {
			return nil //nolint:nilerr // The next start probes again.
		}
		if stillDown {
			next := tx.Now.Add(min(max(tx.Now.Sub(o.since)/4, SoonestProbe), latestProbe))
			tx.Exec(`UPDATE outages SET probe_at = $2 WHERE connector = $1`, o.connector, store.Micros(next))
			tx.Alarm(entry.HomeTree, next)
			return nil
		}
		tx.Exec(`DELETE FROM outages WHERE connector = $1`, o.connector)
		tx.Append(breakerClosed.on(o.connector), map[string]any{"down_for": tx.Now.Sub(o.since).Round(time.Second).String()})
		// Each tree with a held call counts as busy, so a sweep resumes them all.
		tx.Alarm("", tx.Now)
		return nil
	})
}
