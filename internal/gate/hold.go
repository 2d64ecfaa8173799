package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/pace"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// A call that has to wait its turn waits before its intent, and is decided afresh
// when the turn comes. So a crash leaves no doubt about it, and an ended grant stops it.

// maxQueue is how long an agent or an approver waits for a turn.
const maxQueue = 45 * time.Second

// longWait is the longest that a queued run still counts as running.
const longWait = 5 * time.Second

// lingering is the end of a lock whose holder is in doubt. It comes no sooner than that of any other.
const lingering = endOfTime - 1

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
	// Lasting has Codes if the wait is long enough for its run to count as waiting.
	Lasting entry.Subject
	why     string
	// pause is what is left of a wait that the upstream has asked for, or 0.
	pause time.Duration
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
	if key, _ := t.lock(); key != "" && !t.again() {
		all = append(all, hold{holdLock, name + " " + key, 1})
	}
	if most := load.Tighter(c.Parallel, t.most); most > 0 {
		all = append(all, hold{holdParallel, name + " parallel", most})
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

// queue gives a [*Busy] if the call cannot have its turn now, or has to be decided again. One that is to be deferred needs no turn yet.
func (g *Gate) queue(t *trial) error {
	name, _ := operation.Split(t.Call.Op.Name)
	if err := t.world.Confirm(t.tx); err != nil {
		return err
	} else if err := t.world.berths[name].keepOpen(t.tx); err != nil {
		return err
	}
	if a := g.absent(t.tx, name); a != nil && (t.again() || !deferrable(t.effect.Call, t.Call.Op)) {
		return a.busy(t.tx, t.Call.Op.Name)
	} else if t.absence = a; a != nil {
		return nil
	}
	t.most, _ = g.upstream(name).bounds(t.Now)
	holds := t.holds()
	if holds == nil {
		return nil
	}
	// A record has a line of its own. A connector has one for all its limits, so that no two runs each wait behind the other.
	lines := map[string][]hold{}
	if holds[0].kind == holdLock {
		lines[holds[0].name], holds = holds[:1], holds[1:]
	}
	if len(holds) > 0 {
		lines[name] = holds
	}
	order := slices.Sorted(maps.Keys(lines))
	for _, line := range slices.Backward(order) {
		if err := g.stand(t, line, lines[line]); err != nil {
			return err
		}
	}
	for _, line := range order {
		g.Took(t.tx, line)
	}
	return nil
}

// stand puts a call in the line for some holds.
func (g *Gate) stand(t *trial, line string, holds []hold) error {
	now, free := store.Micros(t.Now), math.MaxInt
	busy := &Busy{For: giveWay, why: "other runs have waited longer"}
	for _, h := range holds {
		count, first, holder, err := h.taken(t.tx, now)
		if err != nil {
			return err
		}
		if free = min(free, h.most-count); free <= 0 {
			if t.tx.Shared() {
				t.world.wanted.Store(h.name, &wish{h, t.Now})
			}
			busy = t.behind(h, first, holder)
			break
		}
	}
	if g.Turn(t.tx, line, free) {
		return nil
	}
	busy.why, busy.Lasting.Op = t.Call.Op.Name+" has to wait: "+busy.why, t.Call.Op.Name
	return busy
}

// behind is the wait for a hold that is all taken, of which holder's share is the first to end.
func (t *trial) behind(h hold, first int64, holder string) *Busy {
	busy := &Busy{For: time.Duration(min(first-store.Micros(t.Now), time.Minute.Microseconds())) * time.Microsecond}
	switch {
	case h.kind == holdLock && first == lingering:
		busy.why, busy.Lasting = holder+" has the lock on its record, and is in doubt", entry.Subject{Codes: []string{tree.Locked}, Effect: holder}
	case h.kind == holdLock:
		busy.why = holder + " is writing the same record"
	case h.kind == holdParallel:
		if busy.why = "its connector has all the calls that it takes at once"; t.most > 0 {
			busy.For = min(busy.For, pace.Warmup/4) // Such a limit can end with no call ending.
		}
	default:
		if busy.why = "its connector is at its rate"; busy.For > longWait {
			busy.Lasting.Codes = []string{tree.Rated}
		}
	}
	return busy
}

// linger tells those who wait for an effect's lock that it will not be given up soon.
func (g *Gate) linger(tx *ledger.Tx, effect *tree.Effect) {
	if effect.Intent.Holds {
		tx.Exec(`UPDATE holds SET until = $1 WHERE effect = $2 AND kind = $3`, int64(lingering), effect.ID, holdLock)
		tx.After(g.free)
	}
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
	if effect.Intent == nil || !effect.Intent.Holds {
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
	for end := (time.Time{}); ; {
		freed := g.Freed()
		err := try()
		busy, waits := errors.AsType[*Busy](err)
		if !waits {
			return err
		} else if end.IsZero() {
			end = time.Now().Add(maxQueue)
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
