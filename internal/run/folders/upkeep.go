package folders

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/workspace"
)

const (
	// recordsLast is how long after its run's end a record is kept, if nothing in it waits.
	recordsLast = 30 * 24 * time.Hour
	// Copies that no run has are kept for so long, and only so many. A kept HOME stays until a person removes it.
	copiesLast = 14 * 24 * time.Hour
	maxCopies  = 20

	takeUpEvery = 2 * time.Second
	pruneEvery  = time.Hour
)

// The holder of a slot that is being removed.
const remover = "another command"

// Run takes up unfinished work and clears away what is old, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var pruned time.Time
	for round := 0; ctx.Err() == nil; round++ {
		k.takeUp(ctx, round)
		if time.Since(pruned) > pruneEvery {
			pruned = time.Now()
			k.Prune(ctx)
		}
		select {
		case <-time.After(takeUpEvery):
		case <-ctx.Done():
		}
	}
}

// takeUp finishes what a server that was killed, a pause or a full disk has left.
func (k *Keeper) takeUp(ctx context.Context, round int) {
	for _, run := range k.unfinishedRuns(round) {
		if k.gate.Paused() {
			return
		}
		err := k.with(ctx, run, func(*session) error { return nil })
		if errors.Is(err, ledger.ErrErased) {
			err = k.ForgetIfErased(run)
		}
		if err != nil && ctx.Err() == nil {
			slog.Debug("a run's folders could not be taken up", "run", run, "error", err)
		}
	}
}

// Prune removes the records and the copies that are past their time.
func (k *Keeper) Prune(ctx context.Context) {
	now := k.ledger.Now()
	var errs []error
	for _, run := range k.recordedRuns() {
		errs = append(errs, k.ForgetIfErased(run))
		if k.isOver(ctx, run, now) {
			errs = append(errs, k.removeRecords(run))
		}
	}
	kept := 0
	for _, slot := range k.slots.list() {
		if _, err := os.Stat(slot.copies()); err == nil {
			kept++
		}
		if kept > maxCopies || now.Sub(slot.Used) > copiesLast {
			errs = append(errs, k.removeCopies(slot))
		}
	}
	if err := errors.Join(errs...); err != nil {
		slog.Error("old copies of folders could not be removed", "error", err)
	}
}

// isOver reports whether nobody needs a run's records any longer. Those of a run that the ledger lacks may be all that is left of it.
func (k *Keeper) isOver(ctx context.Context, run string, now time.Time) bool {
	info, err := os.Stat(k.runDir(run))
	if _, unfinished := k.unfinished(run); err != nil || unfinished {
		return false
	}
	if now.Sub(info.ModTime()) < recordsLast {
		return false
	}
	over := false
	_ = k.ledger.Read(ctx, entry.TreeOf(run), func(seen *ledger.Snapshot) error { // One that cannot be read is kept.
		first := seen.Tree.Runs[run]
		over = first.End != nil && now.Sub(first.Ended) > recordsLast && len(seen.Tree.HeldChanges()) == 0
		return nil
	})
	return over
}

func (k *Keeper) removeRecords(run string) error {
	s := k.hold(run, true)
	if s == nil {
		return errStopping
	}
	defer k.release(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if c := s.copies; c != nil {
		c.stop()
		s.copies = nil
		err = c.close()
	}
	if slot, _ := k.unfinished(run); slot != "" {
		defer k.slots.free(slot)
	}
	s.closeRecords()
	s.task = nil
	s.marked = false
	k.mu.Lock()
	k.noteLeft(run, false)
	k.mu.Unlock()
	return errors.Join(err, workspace.Remove(s.dir))
}

// removeCopies removes those of a slot that no run has, and the slot too unless it has a HOME.
func (k *Keeper) removeCopies(slot *slot) error {
	if !k.slots.claimFree(slot.name, remover) {
		return nil
	}
	defer k.slots.free(slot.name)
	if _, err := os.Stat(slot.home()); err != nil {
		return workspace.Remove(slot.dir)
	}
	return workspace.Remove(slot.copies())
}

// Busy reports whether a run may have changes that the ledger does not know of. It first closes copies that no process has.
func (k *Keeper) Busy(ctx context.Context, run string) bool {
	if _, unfinished := k.unfinished(run); !unfinished {
		return false
	}
	k.vacate(ctx, run)
	_, unfinished := k.unfinished(run)
	return unfinished
}

// ForgetIfErased removes the records of a tree that has been erased, and the copies that it was the last to use.
func (k *Keeper) ForgetIfErased(run string) error {
	if !k.recorded(run) {
		return nil
	}
	listed, err := k.ledger.Run(run)
	if problem.Of(err) == problem.NotFound {
		return nil
	}
	if err != nil || !listed.Erased {
		return err
	}
	errs := []error{k.removeRecords(run)}
	for _, slot := range k.slots.list() {
		if slot.Run == run {
			errs = append(errs, k.removeCopies(slot))
		}
	}
	return errors.Join(errs...)
}

// Kept lists what is kept between a person's runs, or between everybody's for an owner.
func (k *Keeper) Kept(by people.Person) []report.Kept {
	list := []report.Kept{}
	for _, slot := range k.slots.list() {
		if !access.May(by, access.Govern, slot.Person) {
			continue
		}
		_, err := os.Stat(slot.home())
		list = append(list, report.Kept{
			ID:      slot.name,
			Person:  slot.Person,
			Task:    slot.Task,
			Folders: slices.Clone(slot.Folders),
			Home:    err == nil,
			UsedAt:  slot.Used,
			LastRun: slot.Run,
			UsedBy:  k.slots.holder(slot.name),
		})
	}
	return list
}

// RemoveKept removes a slot, with its HOME and its private folders.
func (k *Keeper) RemoveKept(ctx context.Context, by people.Person, id string) error {
	if !slices.ContainsFunc(k.Kept(by), func(kept report.Kept) bool { return kept.ID == id }) {
		return problem.NotFound.Errorf("you have nothing kept as %q; `behest kept` lists what you have", id)
	}
	if holder := k.slots.holder(id); holder != "" && holder != remover {
		k.vacate(ctx, holder)
		if err := k.abandonCopies(ctx, holder); err != nil {
			return err
		}
	}
	if !k.slots.claimFree(id, remover) {
		return problem.Conflict.Errorf("%s is in use by %s", id, k.slots.holder(id))
	}
	defer k.slots.free(id)
	return workspace.Remove(k.slots.read(id).dir)
}

// abandonCopies frees a run's slot whose copies cannot be opened, as when their real folder is gone.
func (k *Keeper) abandonCopies(ctx context.Context, run string) error {
	return k.with(ctx, run, func(s *session) error {
		slot, _ := k.unfinished(run)
		if slot == "" || s.copies != nil || s.leased(leaseGrace) {
			return nil
		}
		if err := s.unmarkSlot(slot); err != nil {
			return err
		}
		return s.finish(ctx)
	})
}
