package folders

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/sandbox"
	"behest/internal/workspace"
)

const (
	// lookEvery is how often copies are looked at with no news, and leastGap the least time between two looks.
	lookEvery = time.Second
	leastGap  = 250 * time.Millisecond
	// programsIdle is how long a workflow keeps its copies for its next program.
	programsIdle = time.Minute
)

// copies are those of a tree's folders, which all of its processes share.
type copies struct {
	slot *slot
	all  []*workspace.Copy
	// keptHome means that the slot's HOME is this run's.
	keptHome bool
	// programs and agents count the processes that this server has started in them. Leases stand for the others.
	programs, agents int
	// hadAgent means that an agent has been in them.
	hadAgent bool
	// blamed holds, by digest, the held changes that no later program has to answer for.
	blamed map[string]bool
	// left is when the last process did.
	left time.Time
	// stop ends the goroutines that follow them.
	stop context.CancelFunc
}

// purpose is what copies are opened for.
type purpose int

const (
	toStart purpose = iota
	toTakeUp
)

// openCopies makes the copies in a slot that the run has claimed, or goes on with those that it left there.
func (s *session) openCopies(ctx context.Context, slot *slot, why purpose) error {
	k := s.keeper
	kept := slot.name == slotName(s.issuer, s.task, 0) && keepsState(s.task.Sandbox)
	inherits := kept && slot.Terms != nil
	resumes := slot.Run == s.run
	c := &copies{slot: slot, keptHome: kept && s.task.Sandbox.Home == act.HomeProject, left: time.Now()}
	if kept && !inherits {
		if err := workspace.Remove(slot.home()); err != nil {
			return err
		}
	}
	if c.keptHome {
		// An earlier agent may have closed it.
		if err := errors.Join(os.MkdirAll(slot.home(), 0o700), os.Chmod(slot.home(), 0o700)); err != nil {
			return err
		}
	}
	for n, f := range s.folders {
		made, err := workspace.Open(ctx, workspace.Options{
			Real:        f.path,
			Dir:         slot.copyDir(n),
			Rules:       k.rulesFor(s.task, f.path),
			Record:      f.record,
			KeepPrivate: inherits || resumes,
			Resume:      resumes,
			TakeUp:      why == toTakeUp,
			MaxGrowth:   s.task.Sandbox.Disk,
		})
		if err != nil {
			return errors.Join(err, c.close())
		}
		c.all = append(c.all, made)
	}
	c.blamed = map[string]bool{}
	for _, r := range rowsOf(s.waiting(workspace.Held)) {
		c.blamed[seenDigest(r.folder, r.Change)] = true
	}
	if err := s.label(slot, kept); err != nil {
		return errors.Join(err, c.close())
	}
	if k.hold(s.run, false) == nil {
		return errors.Join(errStopping, c.close())
	}
	following, stop := context.WithCancel(k.life)
	c.stop = stop
	s.copies = c
	panics.Go(func() {
		defer k.release(s)
		s.follow(following, c)
	})
	return nil
}

// label records on both sides that a slot is this run's.
func (s *session) label(slot *slot, kept bool) error {
	slot.Person = s.issuer
	slot.Task = s.task.ProjectTask()
	slot.Folders = projectFolders(s.task.Sandbox)
	slot.Run = s.run
	slot.Used = s.keeper.ledger.Now()
	if kept {
		slot.Terms = new(termsOf(s.task))
	}
	if err := slot.save(); err != nil {
		return err
	}
	return s.mark(slot.name)
}

func (c *copies) close() error {
	var errs []error
	for _, one := range c.all {
		errs = append(errs, one.Close())
	}
	return errors.Join(errs...)
}

// mounts shows the copies where the real folders are.
func (c *copies) mounts() []sandbox.Mount {
	var mounts []sandbox.Mount
	for _, one := range c.all {
		for _, m := range one.Mounts() {
			mounts = append(mounts, sandbox.Mount(m))
		}
	}
	return mounts
}

// sync brings the person's changes to the copies, and the run's to its records.
func (s *session) sync(ctx context.Context, depth workspace.Depth) error {
	var errs []error
	for n, one := range s.copies.all {
		if err := one.Sync(ctx, depth); err != nil {
			errs = append(errs, fmt.Errorf("the copy of %s: %w", s.folders[n].path, err))
		}
	}
	return errors.Join(errs...)
}

// closeCopies takes the last changes from copies that no process has, and frees their slot.
// If those changes cannot be read, the slot stays the run's, so that no other run resets it.
func (s *session) closeCopies(ctx context.Context) error {
	c := s.copies
	err := s.sync(ctx, workspace.Full)
	c.stop()
	s.copies = nil
	if err := errors.Join(err, c.close()); err != nil {
		return errors.Join(err, s.finish(ctx))
	}
	// The next run's copies are to start from what this one has made of the real folders.
	applyErr := s.applyReady(ctx)
	if err := errors.Join(applyErr, s.unmarkSlot(c.slot.name)); err != nil {
		return errors.Join(err, s.ask(ctx))
	}
	return s.finish(ctx)
}

// unmarkSlot gives up the run's slot.
func (s *session) unmarkSlot(name string) error {
	if err := writeWhole(filepath.Join(s.dir, openFile), nil); err != nil {
		return err
	}
	s.keeper.slots.free(name)
	return nil
}

// inUse reports whether any process may be at work in the copies.
func (s *session) inUse(grace time.Duration) bool {
	return s.leased(grace) || s.copies.programs+s.copies.agents > 0
}

// follow looks at copies until they are closed or the server stops.
func (s *session) follow(ctx context.Context, c *copies) {
	news := make(chan struct{}, 1)
	for _, one := range c.all {
		panics.Go(func() { pass(ctx, one.News(), news) })
	}
	for ctx.Err() == nil {
		changed := false
		select {
		case <-news:
			changed = true
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
		s.look(ctx, c, changed)
		select {
		case <-time.After(leastGap):
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies == c {
		s.copies = nil
		s.note(c.close())
	}
}

// pass merges one copy's news into those of all.
func pass(ctx context.Context, from <-chan struct{}, to chan<- struct{}) {
	for {
		select {
		case <-from:
		case <-ctx.Done():
			return
		}
		select {
		case to <- struct{}{}:
		default:
		}
	}
}

// note logs a failure of work that will be tried again, unless it is the same as the last.
func (s *session) note(err error) {
	if err == nil {
		s.failure = ""
		return
	}
	if err.Error() != s.failure && s.keeper.life.Err() == nil && !gate.Halted(err) {
		slog.Error("a run's changes to its folders could not be applied", "run", s.run, "error", err)
	}
	s.failure = err.Error()
}

// ended reports whether the run is known to have ended. Its copies then need not wait for a next program, with their watches.
func (s *session) ended(ctx context.Context) (ended bool) {
	err := s.keeper.ledger.Read(ctx, entry.TreeOf(s.run), func(seen *ledger.Snapshot) error {
		ended = seen.Tree.Runs[s.run].End != nil
		return nil
	})
	return err == nil && ended
}

// look applies a working agent's changes, and closes copies that have been left. A program's changes wait for its exit.
func (s *session) look(ctx context.Context, c *copies, changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer panics.Recover(s.note)
	switch {
	case s.copies != c || ctx.Err() != nil:
	case !s.inUse(leaseGrace) && (c.hadAgent || time.Since(c.left) > programsIdle || s.ended(ctx)):
		s.note(s.closeCopies(s.keeper.life))
	case !c.hadAgent && changed && c.programs > 0:
		s.note(s.sync(ctx, workspace.Quiet))
	case !c.hadAgent:
	case changed || s.failure != "":
		s.note(errors.Join(s.sync(ctx, workspace.Quiet), s.applyAtPace(ctx)))
	default:
		s.note(s.applyAtPace(ctx))
	}
}
