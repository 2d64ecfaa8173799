package limit

import (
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
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// giveWay is how soon a call asks again when a free turn is kept for another run.
const giveWay = 100 * time.Millisecond

const (
	// endOfTime is the end of a hold that lasts until it is given up.
	endOfTime int64 = math.MaxInt64
	// lingering is the end of a lock whose holder is in doubt. It comes no sooner than that of any other.
	lingering = endOfTime - 1
)

// The kinds of row in the table holds.
const (
	holdLock     = "lock"
	holdParallel = "parallel"
	holdRate     = "rate"
	holdTunnel   = "tunnel"
)

// Needs says which shared limits a call counts against.
type Needs struct {
	Op string
	// Record is what [LockedRecord] gives, or empty if the call needs no lock.
	Record string
	// Parallel is the most calls at once, or 0. Adapted means that the connector has a limit which Behest has set.
	Parallel int
	Adapted  bool
	// Rate is the most calls within Per, or 0.
	Rate int
	Per  time.Duration
}

// LockedRecord names the record that a call writes, or is empty if its operation locks none.
func LockedRecord(op *operation.Spec, args map[string]any) (string, error) {
	if op.Lock == nil {
		return "", nil
	}
	key, err := op.Lock.Fill(expr.Scope{Values: map[string]origin.Value{"args": {V: args}}})
	if err != nil {
		return "", fmt.Errorf("the record that %s locks cannot be named: %w", op.Name, err)
	}
	// 7, 7.0 and "7" are one record to most systems.
	if d, ok := value.AsDecimal(key.V); ok {
		key.V = d.Number()
	}
	return value.Digest(value.Key(key.V)), nil
}

// hold is a limit that up to most calls share.
type hold struct {
	kind, name string
	most       int
}

func (n Needs) holds() []hold {
	connector, _ := operation.Split(n.Op)
	var all []hold
	if n.Record != "" {
		all = append(all, hold{holdLock, connector + " " + n.Record, 1})
	}
	if n.Parallel > 0 {
		all = append(all, hold{holdParallel, connector + " parallel", n.Parallel})
	}
	if n.Rate > 0 {
		all = append(all, hold{holdRate, connector + " rate", n.Rate})
	}
	return all
}

// holdUse is who has a hold.
type holdUse struct {
	count int
	// first is when the first of them loses it, and holder the effect of one.
	first  int64
	holder string
}

func (h hold) use(q store.Querier, now time.Time) (holdUse, error) {
	const query = `SELECT count(*), coalesce(min(until), 0), coalesce(min(effect), '') FROM holds WHERE name = $1 AND until > $2`
	var use holdUse
	_, err := store.One(q, query, []any{h.name, store.Micros(now)}, &use.count, &use.first, &use.holder)
	return use, err
}

// Queue gives a [*Busy] if a call cannot have its turn now. Otherwise the caller may [Take] its holds in the same transaction.
func (l *Limiter) Queue(tx *ledger.Tx, needs Needs) error {
	holds := needs.holds()
	if holds == nil {
		return nil
	}
	// A record has a line of its own. A connector has one for all its limits, so that no two runs each wait behind the other.
	connector, _ := operation.Split(needs.Op)
	lines := map[string][]hold{}
	for _, h := range holds {
		name := connector
		if h.kind == holdLock {
			name = h.name
		}
		lines[name] = append(lines[name], h)
	}
	order := slices.Sorted(maps.Keys(lines))
	for _, name := range slices.Backward(order) {
		if err := l.queueFor(tx, needs, name, lines[name]); err != nil {
			return err
		}
	}
	for _, name := range order {
		l.Took(tx.Tree.ID, name)
	}
	return nil
}

// queueFor puts a call in the line for some holds.
func (l *Limiter) queueFor(tx *ledger.Tx, needs Needs, line string, holds []hold) error {
	free := math.MaxInt
	busy := &Busy{For: giveWay, Why: "other runs have waited longer"}
	for _, h := range holds {
		use, err := h.use(tx, tx.Now)
		if err != nil {
			return err
		}
		free = min(free, h.most-use.count)
		if free > 0 {
			continue
		}
		if tx.Shared() {
			l.wanted.Store(h.name, &wantedHold{h, tx.Now})
		}
		busy = waitFor(h, use, needs, tx.Now)
		break
	}
	if l.Turn(tx.Tree.ID, line, free) {
		return nil
	}
	busy.Why = needs.Op + " has to wait: " + busy.Why
	busy.Lasting.Op = needs.Op
	return busy
}

// waitFor describes the wait for a hold that is all taken.
func waitFor(h hold, use holdUse, needs Needs, now time.Time) *Busy {
	micros := min(use.first-store.Micros(now), time.Minute.Microseconds())
	busy := &Busy{For: time.Duration(micros) * time.Microsecond}
	switch {
	case h.kind == holdLock && use.first == lingering:
		busy.Why = use.holder + " has the lock on its record, and is in doubt"
		busy.Lasting = entry.Subject{Codes: []string{tree.Locked}, Effect: use.holder}
	case h.kind == holdLock:
		busy.Why = use.holder + " is writing the same record"
	case h.kind == holdParallel:
		busy.Why = "its connector has all the calls that it takes at once"
		if needs.Adapted {
			busy.For = min(busy.For, upstream.Warmup/4) // Such a limit can end with no call ending.
		}
	default:
		busy.Why = "its connector is at its rate"
		if busy.For > LongWait {
			busy.Lasting.Codes = []string{tree.RateLimited}
		}
	}
	return busy
}

// Take records the holds of a call that is sent, and reports whether it has any. A lock lasts until the outcome is known.
func Take(tx *ledger.Tx, effect string, needs Needs, deadline time.Time) bool {
	holds := needs.holds()
	for _, h := range holds {
		until := endOfTime
		switch h.kind {
		case holdParallel:
			until = store.Micros(deadline)
		case holdRate:
			until = store.Micros(tx.Now.Add(needs.Per))
		}
		tx.Exec(`DELETE FROM holds WHERE name = $1 AND until <= $2`, h.name, store.Micros(tx.Now))
		tx.Exec(`INSERT INTO holds VALUES ($1, $2, $3, $4)`, h.name, effect, h.kind, until)
	}
	return holds != nil
}

// Linger tells those who wait for an effect's lock that it will not be given up soon.
func (l *Limiter) Linger(tx *ledger.Tx, effect *tree.Effect) {
	if !effect.Intent.Holds {
		return
	}
	tx.Exec(`UPDATE holds SET until = $1 WHERE effect = $2 AND kind = $3`, lingering, effect.ID, holdLock)
	tx.After(l.released)
}

// ReleaseTurn gives up an effect's place among its connector's calls at once. It keeps its lock.
func (l *Limiter) ReleaseTurn(tx *ledger.Tx, effect *tree.Effect) { l.release(tx, effect, false) }

// Release gives up an effect's turn and its lock, once nothing more will be learnt of it.
func (l *Limiter) Release(tx *ledger.Tx, effect *tree.Effect) { l.release(tx, effect, true) }

func (l *Limiter) release(tx *ledger.Tx, effect *tree.Effect, lock bool) {
	if effect.Intent == nil || !effect.Intent.Holds {
		return
	}
	tx.Exec(`DELETE FROM holds WHERE effect = $1 AND (kind = $2 OR kind = $3 AND $4)`, effect.ID, holdParallel, holdLock, lock)
	tx.After(l.released)
}
