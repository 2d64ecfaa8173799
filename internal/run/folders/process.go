package folders

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox"
	"behest/internal/workspace"
	"behest/internal/workspace/repo"
)

// Process is a sort of process that works in a run's copies.
type Process int

const (
	// Program is a step's. Its changes apply when it leaves.
	Program Process = iota
	// OwnAgent is an agent that this server starts.
	OwnAgent
	// OutsideAgent is one that a command starts, under a lease.
	OutsideAgent
)

// Given is what a process's sandbox is to have.
type Given struct {
	Mounts []sandbox.Mount
	// Lease is for an [OutsideAgent].
	Lease string
	// Notes tell a person what the sandbox lacks.
	Notes []string
}

// Enter makes or refreshes the copies of a run's folders for a process that is about to start.
// Inherit is a person's word that it may have the state which a narrower grant left. Call [Keeper.Leave] once it has ended.
func (k *Keeper) Enter(ctx context.Context, run string, who Process, inherit bool) (Given, error) {
	var given Given
	err := k.with(ctx, run, func(s *session) error {
		notes, err := s.provide(ctx, inherit)
		if err != nil {
			return err
		}
		c := s.copies
		given = Given{Mounts: c.mounts(), Notes: notes}
		for _, one := range c.all {
			given.Notes = append(given.Notes, notesOn(one)...)
		}
		switch who {
		case Program:
			c.programs++
			return nil
		case OwnAgent:
			c.agents++
		case OutsideAgent:
			given.Lease, err = s.newLease()
		}
		c.hadAgent = true
		if c.keptHome {
			given.Mounts = append(given.Mounts, sandbox.Mount{Source: c.slot.home(), Target: sandbox.HomeDir, Writable: true})
		}
		return err
	})
	_, tooLarge := errors.AsType[*workspace.TooLarge](err)
	_, exposed := errors.AsType[*repo.Exposed](err)
	if tooLarge || exposed {
		return given, problem.Usage.Errorf("%w", err)
	}
	return given, err
}

// maxOmitted bounds the paths that a note names.
const maxOmitted = 5

func notesOn(one *workspace.Copy) []string {
	omitted := one.Omitted()
	if len(omitted) == 0 {
		return one.Notes()
	}
	named := strings.Join(omitted[:min(len(omitted), maxOmitted)], ", ")
	if len(omitted) > maxOmitted {
		named += fmt.Sprintf(" and %d more", len(omitted)-maxOmitted)
	}
	return append(one.Notes(), "left out of the copy, as unreadable, too deep or on another file system: "+named)
}

// provide sees that the session has copies, and that they have what the real folders have.
func (s *session) provide(ctx context.Context, inherit bool) (notes []string, _ error) {
	if s.copies != nil {
		return nil, s.sync(ctx, workspace.Now)
	}
	if err := s.keeper.Check(s.task.Sandbox); err != nil {
		return nil, err
	}
	if name, _ := s.keeper.unfinished(s.run); name != "" {
		return nil, s.openCopies(ctx, s.keeper.slots.read(name), toStart)
	}
	slot, notes := s.claimSlot(ctx, inherit)
	if err := s.openCopies(ctx, slot, toStart); err != nil {
		s.keeper.slots.free(slot.name)
		return nil, err
	}
	return notes, nil
}

// claimSlot takes the project's first slot if the run may have it, and otherwise the first that is free.
func (s *session) claimSlot(ctx context.Context, inherit bool) (_ *slot, notes []string) {
	k := s.keeper
	keeps := keepsState(s.task.Sandbox)
	for n := 0; ; n++ {
		name := slotName(s.issuer, s.task, n)
		if holder := k.slots.holder(name); holder != "" && holder != s.run && holder != remover {
			k.vacate(ctx, holder)
		}
		holder := k.slots.claim(name, s.run)
		if holder != s.run {
			if n == 0 && keeps {
				notes = append(notes, holder+" has this project's kept HOME and private folders, so this run starts without them")
			}
			continue
		}
		slot := k.slots.read(name)
		if n == 0 && !inherit && widerThan(s.task, slot) != nil {
			k.slots.free(name)
			notes = append(notes, "this grant is wider than the one that has this project's kept HOME and private folders, "+
				"so this run starts without them; --inherit gives them to it")
			continue
		}
		return slot, notes
	}
}

// widerThan says how a task's grant is wider than the one that left a slot's kept state. It is nil if the task may have that.
func widerThan(task *entry.Issued, slot *slot) []string {
	if slot.Terms == nil || !keepsState(task.Sandbox) {
		return nil
	}
	return termsOf(task).beyond(*slot.Terms)
}

// Wider says how a run's grant is wider than the one whose kept state its project has. Each phrase follows "this grant".
func (k *Keeper) Wider(ctx context.Context, run string) ([]string, error) {
	var ways []string
	err := k.ledger.Read(ctx, entry.TreeOf(run), func(seen *ledger.Snapshot) error {
		if first := seen.Tree.Runs[entry.RunID(seen.Tree.ID)]; Needed(first.Sandbox) {
			ways = widerThan(first.Issued, k.slots.read(slotName(first.Issuer, first.Issued, 0)))
		}
		return nil
	})
	return ways, err
}

// vacate closes another run's copies if no process has them. That run has a slot, so it never waits for the caller.
func (k *Keeper) vacate(ctx context.Context, run string) {
	err := k.with(ctx, run, func(s *session) error {
		if s.copies == nil || s.inUse(leaseGrace) {
			return nil
		}
		return s.closeCopies(ctx)
	})
	if err != nil {
		slog.Warn("a run's copies could not be closed for the next", "run", run, "error", err)
	}
}

// Leave applies what a process that has ended changed, and asks about what is held. If the server is paused or its
// disk is full, the changes are kept, and are applied once that is over.
func (k *Keeper) Leave(ctx context.Context, run string, who Process) error {
	if !k.recorded(run) {
		return nil
	}
	if who != Program {
		k.companions.dismiss(ctx, run)
	}
	return k.with(ctx, run, func(s *session) error {
		c := s.copies
		if c == nil {
			// If the run still has a slot, its last changes are there, and have not been read.
			slot, _ := k.unfinished(s.run)
			return s.takeUp(ctx, slot)
		}
		c.left = time.Now()
		switch who {
		case Program:
			c.programs--
			return s.deliver(ctx)
		case OwnAgent:
			c.agents--
		case OutsideAgent:
		}
		if !s.inUse(0) {
			return s.closeCopies(ctx)
		}
		return errors.Join(s.sync(ctx, workspace.Full), s.finish(ctx))
	})
}

// mishaps are the reasons for holding a change that are no choice of the task's or the operator's.
var mishaps = []workspace.Code{
	workspace.Conflict, workspace.NotEmpty, workspace.InUse, workspace.OverLimit, workspace.OverDisk, workspace.Failed, heldByGate,
}

// deliver applies a program's changes. An ordinary file that does not arrive is an error, since later steps would go on without it.
func (s *session) deliver(ctx context.Context) error {
	if err := errors.Join(s.sync(ctx, workspace.Now), s.releaseIfRenewed(ctx), s.finish(ctx)); err != nil {
		return err
	}
	var first error
	for _, r := range rowsOf(s.waiting(workspace.Held)) {
		// The time tells one write from another of the same content, as when a step is tried again.
		digest := fmt.Sprint(seenDigest(r.folder, r.Change), r.After.Time)
		if !slices.Contains(mishaps, r.Why.Code) || s.copies.blamed[digest] {
			continue
		}
		s.copies.blamed[digest] = true
		if first == nil {
			first = fmt.Errorf("%s %s; see `behest diff %s`", named(r.Path), named(r.Why.Words), s.run)
		}
	}
	return first
}

// releaseIfRenewed puts to the gate again what a workflow's programs had written when its grant was suspended.
// A program that starts from the top after the renewal writes the same, which would otherwise stay held.
func (s *session) releaseIfRenewed(ctx context.Context) error {
	stopped := func(r row) bool { return r.Why.Code == heldByGate }
	if s.task.Workflow == nil || !slices.ContainsFunc(rowsOf(s.waiting(workspace.Held)), stopped) {
		return nil
	}
	goesOn := false
	err := s.update(ctx, func(_ *ledger.Tx, run *tree.Run) error {
		goesOn = !run.Suspended() && run.Stopping == nil && run.End == nil
		return nil
	})
	if err != nil || !goesOn {
		return err
	}
	for _, f := range s.folders {
		err = errors.Join(err, f.record.Release(heldByGate))
	}
	return err
}

// Finish tries again what [Keeper.Leave] could not do.
func (k *Keeper) Finish(ctx context.Context, run string) error {
	return k.with(ctx, run, func(s *session) error { return s.finish(ctx) })
}

// Align makes a run's real folders and its copies agree, as far as the gate lets it. It goes before a process's call,
// which may read what the process has just written, and after it. It does nothing for a run that has no copies.
func (k *Keeper) Align(ctx context.Context, run string) {
	s := k.hold(run, false)
	if s == nil {
		return
	}
	defer k.release(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies != nil {
		s.note(s.align(context.WithoutCancel(ctx)))
	}
}

func (s *session) align(ctx context.Context) error {
	return errors.Join(s.sync(ctx, workspace.Now), s.applyAtPace(ctx))
}
