// Package run issues runs, drives their workflows, keeps their timers, and carries out what people decide about
// them. It holds nothing that the ledger does not: a run that waits is only rows. Start at [Coordinator.Issue].
package run

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"behest/internal/auth/project"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/gate/receipt"
	"behest/internal/ledger"
	"behest/internal/run/folders"
	"behest/internal/run/invocation"
	"behest/internal/store"
	"behest/internal/upstream"
)

// Parts is what a coordinator needs.
type Parts struct {
	Ledger    *ledger.Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
	Limits    *limit.Limiter
	Budget    *inflight.Budget
	Receipts  *receipt.Keeper
	Projects  *project.Store
	Folders   *folders.Keeper
	// Scrub removes known secrets from what a process wrote.
	Scrub func(string) string
	Host  Host
}

// Host is what processes need of the server.
type Host struct {
	// URL gives the server's. It is asked only once runs are driven.
	URL func() string
	// Home is the folder that no sandbox may see.
	Home string
	// Tools serves a program its capability, and those of Behest's own tools that are named.
	Tools   func(from *invocation.Process, named []string) http.Handler
	TokenOf func(run string) string
	// Forget erases and counts some of what a tree has put into memory, given its first run, and reports whether there may be more.
	Forget func(tx *store.Tx, root string) (values int, more bool, err error)
}

// Coordinator is in charge of a home's runs.
type Coordinator struct {
	ledger    *ledger.Ledger
	gate      *gate.Gate
	upstreams *upstream.Registry
	limits    *limit.Limiter
	budget    *inflight.Budget
	receipts  *receipt.Keeper
	projects  *project.Store
	folders   *folders.Keeper
	scrub     func(string) string
	host      Host

	// processes holds what ends each program that runs, and programs counts them.
	processes sync.Map
	programs  atomic.Int32
	// sandboxed is set once a sandbox has worked.
	sandboxed atomic.Bool
	draining  atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	working sync.WaitGroup
	// woken has a key for each tree being driven; true means that it must be looked at again.
	woken map[string]bool
	// queued holds, by tree, what ends its wait for a turn, and whyQueued why it waits.
	queued, whyQueued sync.Map
	// broken holds, by [moveID], the panic of each move whose step has yet to be failed.
	broken sync.Map
}

// New makes a coordinator. It drives no run until it is woken, rung or given one.
func New(parts Parts) *Coordinator {
	ctx, cancel := context.WithCancel(context.Background())
	return &Coordinator{
		ledger:    parts.Ledger,
		gate:      parts.Gate,
		upstreams: parts.Upstreams,
		limits:    parts.Limits,
		budget:    parts.Budget,
		receipts:  parts.Receipts,
		projects:  parts.Projects,
		folders:   parts.Folders,
		scrub:     parts.Scrub,
		host:      parts.Host,
		ctx:       ctx,
		cancel:    cancel,
		woken:     map[string]bool{},
	}
}

// Close stops driving runs.
func (c *Coordinator) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.working.Wait()
}
