package run

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"behest/internal/gate/limit"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load/permit"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/upstream"
)

const (
	// A transaction that has added maxEntries, or added any and run for maxTime, lets go of its tree's lock.
	maxEntries = 200
	maxTime    = 100 * time.Millisecond
	// maxMoveMemory is the bytes of values past which moves are made before any more are worked out.
	maxMoveMemory = 16 << 20
)

// batch is one transaction's worth of driving a tree.
type batch struct {
	coordinator *Coordinator
	set         *upstream.Set
	// catalogs holds what connectors offer. A transaction cannot reach one, so it leaves nil for each that it lacks.
	catalogs map[string]*upstream.Catalog
	// began is when the transaction did, and start the tree's last entry then.
	began time.Time
	start int64
	// lacked says that the present move wanted such a connector, and must be made again.
	lacked bool
	// more means that there are moves left, and busy that one has to wait for its turn.
	more bool
	busy *limit.Busy
	// yielded means that the transaction ends in the middle of a round.
	yielded bool
	// launched holds the programs that this transaction starts.
	launched map[string]bool
	// working holds the runs that count as running: those with a program, or a short wait for a turn.
	working map[*tree.Run]bool
	// queued holds why each run that will not have its turn soon waits.
	queued map[*tree.Run]entry.Subject
}

// advance makes moves until none adds an entry, or the transaction is full.
func (b *batch) advance(tx *ledger.Tx) error {
	// On a full disk only a tree that is being stopped moves, as far as it can with no call.
	if err := tx.Room(); err != nil && !stopping(tx.Tree) {
		return err
	}
	wakes := map[*tree.Run]time.Time{}
	b.launched = map[string]bool{}
	b.began = time.Now()
	b.start = tx.Tree.Seq
	for !b.more {
		before := tx.Tree.Seq
		if err := b.round(tx, wakes); err != nil {
			return err
		}
		if tx.Tree.Seq-b.start >= maxEntries {
			b.more = true
		}
		if tx.Tree.Seq == before {
			break
		}
	}
	if !b.more {
		b.rest(tx, wakes)
	}
	return b.coordinator.accountForEndedPermits(tx)
}

func stopping(t *tree.Tree) bool {
	for _, run := range t.Live {
		if run.Stopping != nil {
			return true
		}
	}
	return false
}

// round resumes the deferred calls and makes each live run's next moves. It notes in wakes when each workflow is next due.
func (b *batch) round(tx *ledger.Tx, wakes map[*tree.Run]time.Time) error {
	b.busy = nil
	b.working = map[*tree.Run]bool{}
	b.queued = map[*tree.Run]entry.Subject{}
	if err := b.resumeCalls(tx); err != nil || b.yielded {
		return err
	}
	for _, run := range tree.InOrder(tx.Tree.Live) {
		b.coordinator.gate.Abandon(tx, run)
		var err error
		switch {
		case run.Workflow != nil:
			wakes[run], err = b.moveWorkflow(tx, run)
		case run.Resumable():
			err = b.try(tx, run, flow.Move{Work: &flow.Resume{}})
		}
		if err != nil || b.yielded {
			return err
		}
	}
	return nil
}

// mustYield reports whether the transaction is to end before its next move, so that others may have the tree.
func (b *batch) mustYield(tx *ledger.Tx) bool {
	return tx.Urged() || tx.Tree.Seq > b.start && time.Since(b.began) > maxTime
}

// moveWorkflow makes a run's next moves, and gives the time at which it is next due. That counts only if no entry was added.
func (b *batch) moveWorkflow(tx *ledger.Tx, run *tree.Run) (time.Time, error) {
	var due time.Time
	before := tx.Tree.Seq
	part := flow.Part{
		Tried:  map[string]bool{},
		Enough: func(moves, memory int) bool { return moves > 0 && (memory > maxMoveMemory || b.mustYield(tx)) },
	}
	for {
		moves, wake, cut := flow.NextPart(tx.Tree, run, tx.Now, part)
		due = grant.Earliest(due, wake)
		for _, move := range moves {
			if err := b.try(tx, run, move); err != nil {
				return due, err
			}
			if b.mustYield(tx) {
				b.yield()
				return due, nil
			}
			part.Tried[move.Step] = true
		}
		if !cut || tx.Tree.Seq > before {
			return due, nil
		}
	}
}

// yield ends the transaction with moves left.
func (b *batch) yield() {
	b.yielded = true
	b.more = true
}

// try makes a move, or notes that it has to wait its turn.
func (b *batch) try(tx *ledger.Tx, run *tree.Run, move flow.Move) error {
	b.lacked = false
	err := b.make(tx, run, move)
	err = errors.Join(err, tx.Err())
	if busy, waits := limit.AsBusy(err); waits {
		b.wait(run, move, busy)
		return nil
	}
	return err
}

// resumeCalls decides afresh the tree's deferred calls whose waits are over.
func (b *batch) resumeCalls(tx *ledger.Tx) error {
	catalogOf := func(connector string) *upstream.Catalog {
		b.lacked = false
		catalog := b.catalog(connector)
		if b.lacked {
			return nil
		}
		return catalog
	}
	start := tx.Tree.Seq
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		err := b.coordinator.gate.Resume(tx, b.set, effect, catalogOf)
		err = errors.Join(err, tx.Err())
		if busy, waits := limit.AsBusy(err); waits {
			b.noteBusy(busy)
			continue
		}
		if err != nil || tx.Tree.Seq-start >= maxEntries {
			return err
		}
		if b.mustYield(tx) {
			b.yield()
			return nil
		}
	}
	return nil
}

// noteBusy keeps the shortest of the waits.
func (b *batch) noteBusy(busy *limit.Busy) {
	if b.busy == nil || busy.For < b.busy.For {
		b.busy = busy
	}
}

// wait notes a move that has to wait its turn. Its run still counts as running, unless the wait is long.
func (b *batch) wait(run *tree.Run, move flow.Move, busy *limit.Busy) {
	b.noteBusy(busy)
	if busy.Lasting.Codes == nil {
		b.working[run] = true
		return
	}
	if _, known := b.queued[run]; !known {
		why := busy.Lasting
		why.Step = move.Step
		b.queued[run] = why
	}
}

// rest records when each workflow is to be woken, and which of them now only wait.
func (b *batch) rest(tx *ledger.Tx, wakes map[*tree.Run]time.Time) {
	for _, effect := range tx.Tree.Unsettled {
		if tx.Tree.Deferred[effect.ID] == nil {
			b.working[tx.Tree.Runs[effect.Run]] = true
		}
	}
	running := map[*tree.Run]bool{}
	for working := range b.working {
		for _, run := range working.Chain() {
			running[run] = true
		}
	}
	for _, run := range slices.Backward(tree.InOrder(tx.Tree.Live)) {
		if needsAlarm(run, wakes[run], tx.Now) {
			tx.Append(entry.Subject{Kind: entry.RunTimed, Run: run.ID}, &entry.Timed{At: wakes[run]})
		}
		why := b.queued[run]
		if run.Workflow != nil && !running[run] && !waitsFor(run, why) {
			why.Kind = entry.RunWaiting
			why.Run = run.ID
			tx.Append(why, nil)
		}
	}
}

// needsAlarm reports whether a run's time to wake is to be recorded anew.
// To be woken early does no harm, so a time that still lies ahead is only ever brought closer.
func needsAlarm(run *tree.Run, wake, now time.Time) bool {
	if wake.Equal(run.WakeAt) {
		return false
	}
	return !now.Before(run.WakeAt) || !wake.IsZero() && wake.Before(run.WakeAt)
}

// waitsFor reports whether the ledger already says that a run waits, and for this.
func waitsFor(run *tree.Run, why entry.Subject) bool {
	recorded := cmp.Or(run.Queued(), &entry.Subject{})
	return run.State() == tree.RunWaiting && why.Effect == recorded.Effect && slices.Equal(why.Codes, recorded.Codes)
}

// fetchCatalogs reaches the connectors that moves have wanted. An outage is no step's failure, so it stops the whole batch.
func (b *batch) fetchCatalogs() error {
	c := b.coordinator
	for name := range b.catalogs {
		b.catalogs[name] = c.upstreams.Catalog(c.ctx, b.set, name)
		if outage, is := errors.AsType[permit.Outage](b.catalogs[name].Err); is {
			return outage
		}
	}
	return nil
}

// catalog gives a connector's, or sets lacked and has it fetched for the next batch.
func (b *batch) catalog(name string) *upstream.Catalog {
	if b.set.Config.Connectors[name] == nil {
		return &upstream.Catalog{Err: problem.NotFound.Errorf("there is no connector %q", name)}
	}
	if catalog := b.catalogs[name]; catalog != nil {
		return catalog
	}
	b.catalogs[name] = nil
	b.lacked = true
	b.more = true
	return &upstream.Catalog{Err: errors.New("it has not been reached yet")}
}

func (b *batch) setting(tx *ledger.Tx) task.Env {
	catalogs := func(name string) ([]*operation.Spec, map[string]string, error) {
		catalog := b.catalog(name)
		return catalog.Ops, catalog.SetAside, catalog.Err
	}
	return task.Env{Config: b.set.Config, Now: tx.Now, Catalog: catalogs}
}
