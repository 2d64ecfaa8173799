package bridge

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"behest/internal/gate/inflight"
	"behest/internal/record/entry"
)

// The most tunnels and model requests that may be open at once, in one tree and in all.
// However many others have, a tree may have [inflight.AlwaysOpen].
const (
	MaxOpenInTree = 128
	MaxOpen       = 1024
)

// visits bounds what is open. The watcher ends each when its access does.
type visits struct {
	mu     sync.Mutex
	byTree map[string]int
	open   int
}

// begin takes a place, and gives a context that ends with ctx or with the visit. Call it before the gate, and leave when done.
func (v *visits) begin(ctx context.Context, run string) (_ context.Context, leave func(), refused *refusal) {
	v.mu.Lock()
	defer v.mu.Unlock()
	id := entry.TreeOf(run)
	if v.byTree[id] >= MaxOpenInTree || v.open >= MaxOpen && v.byTree[id] >= inflight.AlwaysOpen {
		return nil, nil, &refusal{status: http.StatusTooManyRequests,
			message: fmt.Sprintf("too many connections are open: a task may have %d, and all tasks %d; close some", MaxOpenInTree, MaxOpen)}
	}
	v.byTree[id]++
	v.open++
	ctx, cancel := context.WithCancel(ctx)
	return ctx, func() {
		cancel()
		v.mu.Lock()
		defer v.mu.Unlock()
		v.open--
		v.byTree[id]--
		if v.byTree[id] == 0 {
			delete(v.byTree, id)
		}
	}, nil
}
