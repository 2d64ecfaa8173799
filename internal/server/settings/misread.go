package settings

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// A home may hold YAML that was taken before the loader refused what means something else than it seems to.
// Such a file is still read as it was then, so that its runs replay, but it decides no new call unnoticed.

// SuspendMisread suspends the grant of each run that could go on under a misread task. It
// does so once in a home's life, so a person who has read the reason can renew the grant for good.
func (m *Manager) SuspendMisread(ctx context.Context) error {
	done, err := get(m.parts.Store, proofreadRow)
	if err != nil || done != nil {
		return err
	}
	runs, err := m.parts.Ledger.Runs(index.Filter{})
	if err != nil {
		return err
	}
	for _, run := range runs {
		resumable := run.Live() || run.State == string(tree.RunFailed)
		if run.Erased || !resumable {
			continue
		}
		err := m.parts.Ledger.UpdateRun(ctx, run.Run, suspendIfMisread)
		if problem.Of(err) == problem.Unavailable || ctx.Err() != nil {
			return err
		}
		if err != nil {
			// A tree that cannot be read makes no calls either.
			slog.Error("a run's task could not be proofread", "run", run.Run, "error", err)
		}
	}
	return m.parts.Store.Write(ctx, func(tx *store.Tx) error {
		put(tx, proofreadRow, present)
		return nil
	})
}

func suspendIfMisread(tx *ledger.Tx, run *tree.Run) error {
	found := task.Misread(task.FileOf(run.Issued))
	if len(found) == 0 {
		return nil
	}
	stopped := &entry.Stopped{Permits: []string{}, Whole: true, Why: fmt.Sprintf(
		"line %d of %s does not mean what it seems to: %s. Mend the file and issue it anew, or renew this run to go on as the line was read",
		found[0].Line, filepath.Base(found[0].File), found[0].Message)}
	for _, p := range run.Link.Grant.Permits {
		if !run.Link.RevokedByName(p) && (!run.Link.Over(p) || run.MayStillCompensate(p)) {
			stopped.Permits = append(stopped.Permits, p.Name)
		}
	}
	tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Codes: []string{"misread"}}, stopped)
	tx.After(func() { slog.Warn("a run is suspended", "run", run.ID, "file", found[0].File, "line", found[0].Line) })
	return nil
}
