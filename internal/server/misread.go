package server

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"behest/internal/door/api"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/server/home"
	"behest/internal/store"
	"behest/internal/upstream"
)

// A home may hold YAML that was taken before the loader refused what means something else than it seems to.
// Such a file is still read as it was then, so that its runs replay, but it decides no new call unnoticed.

// proofreadSetting is there once the tasks of all runs that could go on have been proofread.
const proofreadSetting = "tasks are proofread"

// trusted gives the world as it is or, if its operator's file is misread, one that decides nothing.
// Agents see the reason, so it quotes nothing of the file.
func trusted(w *upstream.Set) *upstream.Set {
	if len(w.Config.Misread) == 0 {
		return w
	}
	return w.Unconfirmed(fmt.Errorf("line %d of %s does not mean what it seems to; `behest doctor` tells an owner how to mend it",
		w.Config.Misread[0].Line, home.Config))
}

// suspendMisread suspends the grant of each run that could go on under a misread task. It
// does so once in a home's life, so a person who has read the reason can renew the grant for good.
func (s *Server) suspendMisread(ctx context.Context) error {
	done, err := setting(s.store, proofreadSetting)
	if err != nil || done != nil {
		return err
	}
	runs, err := s.ledger.Runs(ledger.Filter{})
	if err != nil {
		return err
	}
	for _, run := range runs {
		resumable := run.Live() || run.State == tree.Failed
		if run.Erased || !resumable {
			continue
		}
		err := s.ledger.UpdateRun(ctx, run.Run, suspendIfMisread)
		if problem.Of(err) == problem.Unavailable || ctx.Err() != nil {
			return err
		}
		if err != nil {
			// A tree that cannot be read makes no calls either.
			slog.Error("a run's task could not be proofread", "run", run.Run, "error", err)
		}
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		tx.Exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, proofreadSetting, []byte{1})
		return nil
	})
}

func suspendIfMisread(tx *ledger.Tx, run *tree.Run) error {
	found := load.MisreadTask(load.TaskOf(run.Issued))
	if len(found) == 0 {
		return nil
	}
	stopped := &entry.Stopped{Permits: []string{}, Whole: true, Why: fmt.Sprintf(
		"line %d of %s does not mean what it seems to: %s. Mend the file and issue it anew, or renew this run to go on as the line was read",
		found[0].Line, filepath.Base(found[0].File), found[0].Message)}
	for _, p := range run.Link.Grant.Permits {
		if !run.Link.RevokedByName(p) && (!run.Link.Over(p) || run.Lingers(p)) {
			stopped.Permits = append(stopped.Permits, p.Name)
		}
	}
	tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Codes: []string{"misread"}}, stopped)
	tx.After(func() { slog.Warn("a run is suspended", "run", run.ID, "file", found[0].File, "line", found[0].Line) })
	return nil
}

// examineStoredFiles reports the misread files that stop work.
func (s *Server) examineStoredFiles(f *findings, config *load.Operator) {
	if len(config.Misread) > 0 {
		f.add(api.ConfigCheck, api.Failed, "no call is decided until %s is mended, since the version in force does not mean what it seems to", s.worlds.path())
	}
	misread, err := s.triggers.Misread()
	if err != nil {
		f.try("keys and schedules", err, "")
	}
	for _, order := range misread {
		f.add(order.Kind+" "+order.Name, api.Failed, "it issues nothing until you mend its task, remove it and add it again\n%v", order.Problems)
	}
}
