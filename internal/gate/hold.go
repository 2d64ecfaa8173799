package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/store"
)

// A call that has to wait its turn waits before its intent, and is decided afresh
// when the turn comes. So a crash leaves no doubt about it, and an ended grant stops it.

// maxQueue is how long an agent or an approver waits for a turn.
const maxQueue = 45 * time.Second

// The kinds of hold.
const (
	holdLock     = "lock"
	holdParallel = "parallel"
	holdRate     = "rate"
)

// Busy is a call that would be allowed, and has to wait for others.
type Busy struct {
	// For is the longest that it need wait before trying again.
	For time.Duration
	why string
}

func (b *Busy) Error() string { return b.why }

// hold is a limit that up to most calls share.
type hold struct {
	kind, name string
	most       int
}

// lock names the record that the call writes, or is empty.
func (t *trial) lock() (string, error) {
	if t.Call.Op.Lock == nil {
		return "", nil
	}
	key, err := t.Call.Op.Lock.Fill(expr.Scope{Values: map[string]origin.Value{"args": {V: t.Call.Args}}})
	if err != nil {
		return "", fmt.Errorf("the record that %s locks cannot be named: %w", t.Call.Op.Name, err)
	}
	// 7, 7.0 and "7" are one record to most systems.
	if d, ok := value.AsDecimal(key.V); ok {
		key.V = d.Number()
	}
	return value.Digest(value.Key(key.V)), nil
}

func (t *trial) holds() (all []hold) {
	name, _ := operation.Split(t.Call.Op.Name)
	c := t.world.Config.Connectors[name]
	if key, _ := t.lock(); key != "" && !t.Resend {
		all = append(all, hold{holdLock, name + " " + key, 1})
	}
	if c.Parallel > 0 {
		all = append(all, hold{holdParallel, name + " parallel", c.Parallel})
	}
	if c.Rate > 0 {
		all = append(all, hold{holdRate, name + " rate", c.Rate})
	}
	return all
}

// taken counts the calls that have the hold, and gives when the first loses it and the name of one.
func (h hold) taken(q store.Querier, now int64) (count int, first int64, holder string, err error) {
	_, err = store.One(q, `SELECT count(*), coalesce(min(until), 0), coalesce(min(effect), '') FROM holds WHERE name = $1 AND until > $2`,
		[]any{h.name, now}, &count, &first, &holder)
	return count, first, holder, err
}

// queue gives a [*Busy] if the call cannot have its turn now.
func (t *trial) queue() error {
	now := store.Micros(t.Now)
	for _, h := range t.holds() {
		count, first, holder, err := h.taken(t.tx, now)
		if err != nil {
			return err
		}
		if count >= h.most {
			if t.tx.Shared() {
				t.world.wanted.Store(h.name, &wish{h, t.Now})
			}
			why := map[string]string{holdLock: holder + " is writing the same record", holdParallel: "its connector has all the calls that it takes at once",
				holdRate: "its connector is at its rate"}[h.kind]
			return &Busy{time.Duration(min(first-now, time.Minute.Microseconds())) * time.Microsecond, t.Call.Op.Name + " has to wait: " + why}
		}
	}
	return nil
}

// take records the call's holds, and reports whether it has any. A lock lasts until the outcome is known.
func (t *trial) take(deadline time.Time) bool {
	holds := t.holds()
	for _, h := range holds {
		name, _ := operation.Split(t.Call.Op.Name)
		until := map[string]int64{holdLock: endOfTime, holdParallel: store.Micros(deadline), holdRate: store.Micros(t.Now.Add(t.world.Config.Connectors[name].Per))}
		t.tx.Exec(`DELETE FROM holds WHERE name = $1 AND until <= $2`, h.name, store.Micros(t.Now))
		t.tx.Exec(`INSERT INTO holds VALUES ($1, $2, $3, $4)`, h.name, t.effect.ID, h.kind, until[h.kind])
	}
	return holds != nil
}

// release gives up an effect's turn, and its lock too once nothing more will be learnt of it.
func (g *Gate) release(tx *ledger.Tx, effect *tree.Effect, lock bool) {
	if !effect.Intent.Holds {
		return
	}
	tx.Exec(`DELETE FROM holds WHERE effect = $1 AND (kind = $2 OR kind = $3 AND $4)`, effect.ID, holdParallel, holdLock, lock)
	tx.After(g.free)
}

func (g *Gate) free() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.freed)
	g.freed = make(chan struct{})
}

// Freed is closed when some call next gives up what it held. Take it before trying.
func (g *Gate) Freed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.freed
}

// patiently tries again for a while as long as try gives a [*Busy].
func (g *Gate) patiently(ctx context.Context, try func() error) error {
	for end := time.Now().Add(maxQueue); ; {
		freed := g.Freed()
		err := try()
		busy, waits := errors.AsType[*Busy](err)
		if !waits {
			return err
		}
		if left := time.Until(end); left > 0 {
			select {
			case <-freed:
				continue
			case <-time.After(min(busy.For, left)):
				continue
			case <-ctx.Done():
			case <-g.ctx.Done():
			}
		}
		return problem.Unavailable.Errorf("%s", busy.why)
	}
}
