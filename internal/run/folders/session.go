package folders

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/time/rate"

	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
	"behest/internal/workspace"
)

const openFile = "open"

// A session is one tree's records while they are in use, with its copies while it has any. Its lock comes before the ledger's.
type session struct {
	keeper *Keeper
	// run is the tree's first, which alone has a sandbox.
	run, dir string
	// holders is guarded by the keeper's lock.
	holders int

	mu     sync.Mutex
	issuer string
	// task is nil until the session is loaded.
	task    *entry.Issued
	folders []*folder
	// set is the operator's file for the transaction under way. To take up a new version needs a transaction of its own.
	set *upstream.Set
	// copies is nil while no process has any.
	copies *copies
	// marked means that the file `open` is there.
	marked bool
	// unlanded means that some call may lack its outcome.
	unlanded bool
	// asked is the digest of the held changes that the ledger is known to ask about.
	asked string
	// failure is why the last work in the background failed, if it did.
	failure string
	// pace bounds what a working agent's changes add to the ledger, in bytes.
	pace *rate.Limiter
}

// folder is one real folder, with what the run has changed in it.
type folder struct {
	path   string
	record *workspace.Record
}

func newSession(k *Keeper, run string) *session {
	return &session{keeper: k, run: run, dir: k.runDir(run), pace: rate.NewLimiter(paceRate, paceBurst)}
}

// update is a transaction on the session's run.
func (s *session) update(ctx context.Context, fn func(*ledger.Tx, *tree.Run) error) error {
	for {
		s.set = s.keeper.upstreams.Current()
		err := s.keeper.ledger.UpdateRun(ctx, s.run, fn)
		if !errors.Is(err, upstream.ErrOutdated) || ctx.Err() != nil {
			return err
		}
	}
}

// load opens the records, and takes up what an earlier server left unfinished.
func (s *session) load(ctx context.Context) error {
	if s.task != nil {
		return nil
	}
	var task *entry.Issued
	err := s.update(ctx, func(_ *ledger.Tx, run *tree.Run) error {
		task = run.Issued
		s.issuer = run.Issuer
		return nil
	})
	if err != nil {
		return err
	}
	if !Needed(task.Sandbox) {
		return problem.NotFound.Errorf("%s has no `write` folder", s.run)
	}
	if err := s.openRecords(task); err != nil {
		return err
	}
	s.task = task
	slot, unfinished := s.keeper.unfinished(s.run)
	if !unfinished {
		return nil
	}
	s.marked = true
	if err := s.takeUp(ctx, slot); err != nil {
		slog.Error("a run's changes to its folders could not be taken up", "run", s.run, "error", err)
	}
	return nil
}

func (s *session) openRecords(task *entry.Issued) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	for n, path := range copied(task.Sandbox) {
		record, err := workspace.OpenRecord(filepath.Join(s.dir, strconv.Itoa(n)), path)
		if err != nil {
			s.closeRecords()
			return err
		}
		s.folders = append(s.folders, &folder{path: path, record: record})
	}
	return nil
}

func (s *session) closeRecords() {
	for _, f := range s.folders {
		if err := f.record.Close(); err != nil {
			slog.Error("the record of a run's changes could not be closed", "run", s.run, "error", err)
		}
	}
	s.folders = nil
}

// takeUp settles the calls that were interrupted, and goes on with the copies in a slot, if one is named.
func (s *session) takeUp(ctx context.Context, slot string) error {
	if err := s.settleInterrupted(ctx); err != nil {
		return err
	}
	if slot == "" {
		return s.finish(ctx)
	}
	if err := s.openCopies(ctx, s.keeper.slots.read(slot), toTakeUp); err != nil {
		return err
	}
	if s.leased(leaseGrace) {
		s.copies.hadAgent = true
		return s.sync(ctx, workspace.Full)
	}
	return s.closeCopies(ctx)
}

// unfinished reports whether a run has work here to take up, and names the slot that it has.
func (k *Keeper) unfinished(run string) (slot string, unfinished bool) {
	name, err := os.ReadFile(filepath.Join(k.runDir(run), openFile))
	return string(name), err == nil
}

// mark records, ahead of the work, that the next server must look at this run.
func (s *session) mark(slot string) error {
	if s.marked && slot == "" {
		return nil
	}
	err := writeWhole(filepath.Join(s.dir, openFile), []byte(slot))
	s.marked = s.marked || err == nil
	return err
}

// finish applies what is ready and asks about the rest. With no copies, that leaves nothing to take up.
func (s *session) finish(ctx context.Context) error {
	if s.unlanded {
		if err := s.settleInterrupted(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(s.applyReady(ctx), s.ask(ctx)); err != nil {
		return err
	}
	if slot, _ := s.keeper.unfinished(s.run); !s.marked || slot != "" {
		return nil
	}
	s.marked = false
	return os.Remove(filepath.Join(s.dir, openFile))
}
