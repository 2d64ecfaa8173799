package bridge

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"behest/internal/kernel/entry"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
)

// The most tunnels and model requests that may be open at once, in one tree and in all.
const (
	MaxOpenInTree = 128
	MaxOpen       = 1024
)

// glance is the least time between two looks at whether a run has ended.
const glance = 25 * time.Millisecond

// visits bounds what is open, and ends it with its run.
type visits struct {
	ledger *ledger.Ledger

	mu     sync.Mutex
	runs   map[string]*watch
	byTree map[string]int
	open   int
}

// watch is shared by all that one run has open.
type watch struct {
	live context.Context
	end  context.CancelFunc
	open int
}

// begin gives a context that ends with ctx or with the run. Call it before the gate, and leave when done.
func (v *visits) begin(ctx context.Context, run string) (_ context.Context, leave func(), refused *refusal) {
	v.mu.Lock()
	defer v.mu.Unlock()
	id, w := entry.TreeOf(run), v.runs[run]
	if v.byTree[id] >= MaxOpenInTree || v.open >= MaxOpen {
		return nil, nil, &refusal{status: http.StatusTooManyRequests,
			message: fmt.Sprintf("too many connections are open: a task may have %d, and all tasks %d; close some", MaxOpenInTree, MaxOpen)}
	}
	if w == nil {
		w = &watch{}
		w.live, w.end = context.WithCancel(context.Background())
		grown, stop := v.ledger.Watch(id)
		go func() { defer stop(); v.follow(w, run, grown) }()
	}
	v.runs[run], w.open, v.byTree[id], v.open = w, w.open+1, v.byTree[id]+1, v.open+1
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(w.live, cancel)
	return ctx, func() {
		detach()
		cancel()
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.open, w.open = v.open-1, w.open-1; w.open == 0 {
			w.end()
			delete(v.runs, run)
		}
		if v.byTree[id]--; v.byTree[id] == 0 {
			delete(v.byTree, id)
		}
	}, nil
}

// follow ends a watch once its run has ended, or cannot be read.
func (v *visits) follow(w *watch, run string, grown <-chan struct{}) {
	defer w.end()
	for ended := false; !ended; {
		select {
		case <-grown:
			time.Sleep(glance)
		case <-w.live.Done():
			return
		}
		if v.ledger.UpdateRun(w.live, run, func(_ *ledger.Tx, r *tree.Run) error { ended = r.End != nil; return nil }) != nil {
			return
		}
	}
}
