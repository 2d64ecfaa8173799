package bridge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/gate/recheck"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Together these keep a tunnel or a stream from outlasting its access by more than two seconds.
const (
	// watchEvery is how often the watcher looks at the clock, the operator's file and the home's tree, and at most at any other tree.
	watchEvery = 150 * time.Millisecond
	// unreadableFor is how long it tries to read something before it ends all that depends on that.
	unreadableFor = 1500 * time.Millisecond
)

// watcher ends the tunnels and model streams of this node when their access ends.
//
// While nothing changes it costs one read of the home's tree and one look at the operator's file every [watchEvery],
// however many are open. It takes a transaction, one for each tree, only to recheck calls that are new, whose
// clocks have run out, or whose grant, people or rules may have changed.
type watcher struct {
	ledger    *ledger.View
	upstreams *upstream.Registry
	access    *recheck.Checker
	// life ends when the gate has closed.
	life context.Context

	mu    sync.Mutex
	trees map[string]*watchedTree
	// stop ends the polling, once nothing is open.
	stop context.CancelFunc
}

// watchedTree is all that one tree has open. The watcher's lock guards calls and due.
type watchedTree struct {
	id    string
	calls map[*watchedCall]bool
	// due is no later than the first of their clocks runs out, or zero.
	due  time.Time
	wake chan struct{}
	stop context.CancelFunc
}

// watchedCall is one tunnel or stream.
type watchedCall struct {
	sent *tree.Effect
	end  context.CancelCauseFunc
	// marks counts the reasons that there have been to recheck it, and cleared those that a recheck has answered.
	marks, cleared int
}

// accessEnded is why a tunnel or a stream was cut.
type accessEnded struct{ reasons []decision.Reason }

func (e accessEnded) Error() string { return "its access has ended: " + decision.Explain(e.reasons) }

func uncheckable(cause error) accessEnded {
	message := fmt.Sprintf("it can no longer be checked, because %v", cause)
	return accessEnded{[]decision.Reason{{Code: decision.CodeUnavailable, Denies: true, Message: message}}}
}

// watch gives a context that ends with ctx, or with [accessEnded] as its cause when the access of a call does.
func (w *watcher) watch(ctx context.Context, sent *tree.Effect) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	call := &watchedCall{sent: sent, end: end, marks: 1}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.trees) == 0 {
		var polling context.Context
		polling, w.stop = context.WithCancel(w.life)
		w.trees = map[string]*watchedTree{}
		endAll := func(cause error) { w.each(func(t *watchedTree) { t.end(cause) }) }
		keepWatching(polling, w.pollHome, endAll)
		keepWatching(polling, w.pollRules, endAll)
		keepWatching(polling, w.pollClock, endAll)
	}
	id := entry.TreeOf(sent.Run)
	t := w.trees[id]
	if t == nil {
		var following context.Context
		t = &watchedTree{id: id, calls: map[*watchedCall]bool{}, wake: make(chan struct{}, 1)}
		following, t.stop = context.WithCancel(w.life)
		w.trees[id] = t
		follow := func(ctx context.Context) { w.followTree(ctx, t, sent.IntentEntry) }
		keepWatching(following, follow, func(cause error) { w.locked(func() { t.end(cause) }) })
	}
	t.calls[call] = true
	t.signal()
	context.AfterFunc(ctx, func() { w.forget(t, call) })
	return ctx, end
}

// keepWatching runs watch in the background. A panic ends the calls that it watched, and it starts again for later ones.
func keepWatching(ctx context.Context, watch func(context.Context), end func(cause error)) {
	panics.Go(func() {
		for live := true; live; live = tick(ctx) {
			err := panics.Catch(func() { watch(ctx) })
			if err == nil {
				return
			}
			end(uncheckable(err))
		}
	})
}

func (w *watcher) forget(t *watchedTree, call *watchedCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(t.calls, call)
	if len(t.calls) > 0 {
		return
	}
	t.stop()
	delete(w.trees, t.id)
	if len(w.trees) == 0 {
		w.stop()
	}
}

func (t *watchedTree) signal() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// mark has all of the tree's calls rechecked.
func (t *watchedTree) mark() {
	t.due = time.Time{}
	for call := range t.calls {
		call.marks++
	}
	t.signal()
}

func (t *watchedTree) end(cause error) {
	for call := range t.calls {
		call.end(cause)
	}
}

// each runs fn on every tree, under the lock.
func (w *watcher) each(fn func(*watchedTree)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.trees {
		fn(t)
	}
}

func (w *watcher) locked(fn func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fn()
}

// tick reports whether ctx is still live after [watchEvery].
func tick(ctx context.Context) bool {
	select {
	case <-time.After(watchEvery):
		return true
	case <-ctx.Done():
		return false
	}
}

// keepTrying tries until it succeeds or ctx ends. From [unreadableFor] on it keeps calling giveUp, even while a try hangs.
func keepTrying(ctx context.Context, giveUp func(), try func() error) {
	trying, stop := context.WithCancel(ctx)
	defer stop()
	overdue := time.AfterFunc(unreadableFor, func() {
		for live := trying.Err() == nil; live; live = tick(trying) {
			giveUp()
		}
	})
	defer overdue.Stop()
	for {
		err := try()
		if err == nil || !tick(ctx) {
			return
		}
	}
}

var (
	errLedgerUnread = errors.New("the ledger cannot be read")
	errRulesUnread  = errors.New("the rules in force cannot be read")
)

// readSince reads the kinds of a tree's entries after seen, with no transaction, and reports whether any can end a call's access.
func (w *watcher) readSince(id string, seen int64) (last int64, matters bool, err error) {
	last = seen
	err = w.ledger.Entries(id, seen+1, math.MaxInt64, func(e entry.Entry) {
		last = e.Seq
		matters = matters || mayEndAccess(e.Kind)
	})
	if err != nil {
		return seen, false, err
	}
	return last, matters, nil
}

// mayEndAccess holds for any kind that it does not know to be harmless.
func mayEndAccess(kind entry.Kind) bool {
	family, _, _ := strings.Cut(string(kind), ".")
	return family != "call" && family != "request" &&
		!slices.Contains([]entry.Kind{entry.GrantReceipt, entry.HomeRepair, entry.HomeOperations, entry.HomeStanding}, kind)
}

// pollHome has every call rechecked when a person or an account changes on any node. It also notices that the ledger is away.
func (w *watcher) pollHome(ctx context.Context) {
	giveUp := func() { w.each(func(t *watchedTree) { t.end(uncheckable(errLedgerUnread)) }) }
	var seen int64
	keepTrying(ctx, giveUp, func() error {
		var err error
		seen, err = w.ledger.Length(entry.HomeTree)
		return err
	})
	// A call may have been rechecked before that was read.
	w.each((*watchedTree).mark)
	for tick(ctx) {
		var matters bool
		keepTrying(ctx, giveUp, func() error {
			var err error
			seen, matters, err = w.readSince(entry.HomeTree, seen)
			return err
		})
		if matters {
			w.each((*watchedTree).mark)
		}
	}
}

// pollRules has an edit of the operator's file taken in though no call is being decided, and every call rechecked under it.
// An edit may wait a while for the connectors that it names. The earlier rules are in force meanwhile, so that wait ends nothing.
func (w *watcher) pollRules(ctx context.Context) {
	version := ""
	var failing time.Time
	for live := true; live; live = tick(ctx) {
		set := w.upstreams.Current()
		switch {
		case set.Err() == nil:
			failing = time.Time{}
		case failing.IsZero():
			failing = time.Now()
		case time.Since(failing) >= unreadableFor:
			w.each(func(t *watchedTree) { t.end(uncheckable(errRulesUnread)) })
		}
		if set.Config.Version != version {
			version = set.Config.Version
			w.each((*watchedTree).mark)
		}
	}
}

func (w *watcher) pollClock(ctx context.Context) {
	for tick(ctx) {
		now := w.ledger.Now()
		w.each(func(t *watchedTree) {
			if !t.due.IsZero() && !now.Before(t.due) {
				t.mark()
			}
		})
	}
}

// followTree rechecks a tree's calls whenever one is marked, and marks them all when an entry after seen matters.
func (w *watcher) followTree(ctx context.Context, t *watchedTree, seen int64) {
	grown, stop := w.ledger.Watch(t.id)
	defer stop()
	giveUp := func() { w.locked(func() { t.end(uncheckable(errLedgerUnread)) }) }
	// Most connections are over before the first tick is.
	for tick(ctx) {
		select {
		case <-grown:
		case <-t.wake:
		case <-ctx.Done():
			return
		}
		keepTrying(ctx, giveUp, func() error {
			last, matters, err := w.readSince(t.id, seen)
			if err != nil {
				return err
			}
			seen = last
			if matters {
				w.locked(t.mark)
			}
			return w.recheckTree(ctx, t)
		})
	}
}

// recheckTree ends those of the marked calls whose access has ended.
func (w *watcher) recheckTree(ctx context.Context, t *watchedTree) error {
	marked := map[*watchedCall]int{}
	w.locked(func() {
		for call := range t.calls {
			if call.marks > call.cleared {
				marked[call] = call.marks
			}
		}
	})
	if len(marked) == 0 {
		return nil
	}
	var due time.Time
	err := w.access.Within(ctx, entry.RunID(t.id), w.upstreams.Latest, func(tx *ledger.Tx, set *upstream.Set, _ *tree.Run) error {
		for call := range marked {
			reasons, until, err := w.access.Call(tx, set, tx.Tree.Runs[call.sent.Run], call.sent)
			if err != nil {
				return err
			}
			if len(reasons) > 0 {
				call.end(accessEnded{reasons})
			}
			due = grant.Earliest(due, until)
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.locked(func() {
		t.due = grant.Earliest(t.due, due)
		for call, marks := range marked {
			call.cleared = marks
		}
	})
	return nil
}
