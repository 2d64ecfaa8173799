package folders

import (
	"context"
	"log/slog"
	"sync"

	"behest/internal/record/entry"
	"behest/internal/sandbox"
)

// A companion is a process that serves a run from inside its copies, such as an MCP server.
type companion struct {
	tree string
	// end ends the process, and gone is closed once it has left the copies.
	end  func()
	gone chan struct{}
}

// companions holds those that are in copies now. Its keys are *companion.
type companions struct{ all sync.Map }

// Accompany is [Keeper.Enter] for a process that serves the run. It holds the copies, so that no other run gets them while
// they are mounted. End is called when the run's agent leaves. The caller must call leave once the process has ended.
func (k *Keeper) Accompany(ctx context.Context, run string, end func()) (mounts []sandbox.Mount, leave func(), err error) {
	given, err := k.Enter(ctx, run, Program, false)
	if err != nil {
		return nil, nil, err
	}
	c := &companion{tree: entry.TreeOf(run), end: end, gone: make(chan struct{})}
	k.companions.all.Store(c, nil)
	leave = func() {
		defer close(c.gone)
		k.companions.all.Delete(c)
		if err := k.Leave(context.WithoutCancel(ctx), run, Program); err != nil {
			slog.Warn("what an MCP server changed in a run's copies waits", "run", run, "error", err)
		}
	}
	return given.Mounts, leave, nil
}

// dismiss ends a run's companions, and waits until they have left or ctx ends.
func (cs *companions) dismiss(ctx context.Context, run string) {
	for key := range cs.all.Range {
		c := key.(*companion)
		if c.tree != entry.TreeOf(run) {
			continue
		}
		c.end()
		select {
		case <-c.gone:
		case <-ctx.Done():
		}
	}
}
