package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"behest/internal/connector"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// A connector that is down has a row in outages. A node looks for the row only once it has met the
// outage itself or seen it at a sweep, so a healthy call asks the database nothing.

const (
	probeTimeout = 5 * time.Second
	// Probes are a quarter of the outage so far apart, within these.
	soonestProbe, latestProbe = time.Second, 30 * time.Second
)

type outage struct {
	connector, why string
	since, probeAt time.Time
	answered       bool
}

func outages(q store.Querier, only string) (all []outage, err error) {
	var o outage
	var since, probeAt int64
	err = store.Each(q, `SELECT connector, since, why, answered, probe_at FROM outages WHERE $1 IN ('', connector) ORDER BY connector`, []any{only},
		[]any{&o.connector, &since, &o.why, &o.answered, &probeAt}, func() error {
			o.since, o.probeAt = time.UnixMicro(since).UTC(), time.UnixMicro(probeAt).UTC()
			all = append(all, o)
			return nil
		})
	return all, err
}

// down reports whether a connector's calls are held.
func (g *Gate) down(q store.Querier, name string) bool {
	u := g.upstream(name)
	if !u.suspect.Load() {
		return false
	}
	found, err := outages(q, name)
	if len(found) == 0 && err == nil && u.suspect.CompareAndSwap(true, false) {
		u.with(func() { u.limit.Warm(g.ledger.Now()) })
	}
	return len(found) > 0
}

// trip opens a connector's breaker. Answered means that it takes connections.
func (g *Gate) trip(name string, cause error, answered bool) error {
	if g.down(g.Store, name) {
		return nil
	}
	why := fmt.Sprintf("%.1000s", strings.ReplaceAll(g.scrub(cause.Error()), "\x00", ""))
	return g.ledger.Update(g.ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.After(func() { g.upstream(name).suspect.Store(true) })
		if found, err := outages(tx, name); err != nil || found != nil {
			return err
		}
		next := tx.Now.Add(soonestProbe)
		tx.Exec(`INSERT INTO outages VALUES ($1, $2, $3, $4, $5)`, name, store.Micros(tx.Now), strings.ToValidUTF8(why, ""), answered, store.Micros(next))
		tx.Alarm(entry.HomeTree, next)
		// The rest may be a process's own output, and the home's entries are never erased.
		headline, _, _ := strings.Cut(why, "\n")
		tx.Append(repair(opened, name), map[string]any{"why": headline})
		return nil
	})
}

// sound gives the cause if a connector is down. One that cannot say, or fails in a way that needs a person, counts as up.
func (g *Gate) sound(w *World, name string, ask bool) error {
	prober, ok := w.connector(name).(connector.Prober)
	if !ok {
		return nil
	}
	_, err, _ := g.upstream(name).probing.Do(fmt.Sprintf("%p %t", w.berths[name], ask), func() (any, error) {
		ctx, cancel := context.WithTimeout(g.ctx, probeTimeout)
		defer cancel()
		return nil, prober.Probe(ctx, ask)
	})
	if next := g.successor(w, name); err != nil && next != nil {
		return g.sound(next, name, ask)
	} else if _, away := errors.AsType[*connector.Away](err); !away {
		return nil
	}
	return err
}

// suspect finds out whether a call's failure was its whole connector's.
func (g *Gate) suspect(name string) {
	if g.down(g.Store, name) {
		return
	}
	if cause := g.sound(g.World(), name, true); cause != nil {
		_ = g.trip(name, cause, true) // If that is lost, the next call finds the same.
	}
}

// Mend probes each connector that is down, if its probe is due or early is set, and lifts the limits that have run their time.
func (g *Gate) Mend(ctx context.Context, early bool) error {
	all, err := outages(g.Store, "")
	w, errs := g.World(), make([]error, len(all))
	var probes sync.WaitGroup
	for i, o := range all {
		if g.upstream(o.connector).suspect.Store(true); early || !g.ledger.Now().Before(o.probeAt) {
			probes.Go(func() { errs[i] = g.reprobe(ctx, w, o) })
		}
	}
	probes.Wait()
	g.relax()
	return errors.Join(append(errs, err)...)
}

func (g *Gate) reprobe(ctx context.Context, w *World, o outage) error {
	cause := g.sound(w, o.connector, o.answered)
	return g.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		if still, err := outages(tx, o.connector); err != nil || still == nil || still[0] != o || g.ctx.Err() != nil {
			return err
		}
		if cause != nil {
			next := tx.Now.Add(min(max(tx.Now.Sub(o.since)/4, soonestProbe), latestProbe))
			tx.Exec(`UPDATE outages SET probe_at = $2 WHERE connector = $1`, o.connector, store.Micros(next))
			tx.Alarm(entry.HomeTree, next)
			return nil //nolint:nilerr // A probe that fails is only tried again.
		}
		tx.Exec(`DELETE FROM outages WHERE connector = $1`, o.connector)
		tx.Append(repair(closed, o.connector), map[string]any{"down_for": tx.Now.Sub(o.since).Round(time.Second).String()})
		// Each tree with a held call counts as busy, so a sweep resumes them all.
		tx.Alarm("", tx.Now)
		return nil
	})
}
