// Package pool gives each tree its own instance of an MCP upstream: a process of a stdio server, or a session with
// a remote one. So no run finds the page, the folder or the login that another has left there. Start at [Manager.Pool].
//
// An instance starts at a tree's first call, and ends with the tree, when it is long idle, or to make room.
// The list of tools is the connector's, and is taken from any instance. If there is none, a spare one
// is started for that, which the first tree to call then takes as its own.
package pool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
)

var (
	errClosed    = errors.New("the connector is closed")
	errRedefined = errors.New("this run's instance of the server defines the tool otherwise than when the call was checked")
)

// Upstream is one process or session.
type Upstream interface {
	connector.Connector
	connector.Prober
}

// Options describe one connector.
type Options struct {
	Name string
	// Open makes an instance, and starts nothing. The instance tells changed of its changes.
	Open func(changed func(connector.Change)) Upstream
	// OpenFor, if set, makes each tree's instance. That lies among files which its tree may have written, so it speaks for no
	// other: the list of tools and the connector's health are taken only from a spare, which Open makes and no tree takes.
	OpenFor func(tree string, changed func(connector.Change)) Upstream
	// Process means that each instance is a process, and Shared that all trees use one.
	Process, Shared bool
}

// Pool is a connector that sends each call to the instance of its tree.
type Pool struct {
	manager *Manager
	options Options
	changes struct{ tools, prompts, resources atomic.Int64 }
	// listing is the last that Tools gave.
	listing atomic.Pointer[connector.Listing]

	// The manager's lock guards the rest.
	instances map[string]*instance
	// lister is the instance from which Tools takes the list. It may be nil.
	lister *instance
	// ending counts the instances that have been taken out, and have yet to end.
	ending int
	closed bool
}

// bound reports whether each instance is made for one tree.
func (p *Pool) bound() bool { return p.options.OpenFor != nil }

// ChangeCounts counts the changes that any instance has announced, or that a new listing has shown.
func (p *Pool) ChangeCounts() connector.ChangeCounts {
	return connector.ChangeCounts{Tools: p.changes.tools.Load(), Prompts: p.changes.prompts.Load(), Resources: p.changes.resources.Load()}
}

func (p *Pool) noteChange(from *instance, change connector.Change) {
	switch change {
	case connector.ToolsChanged:
		from.announced.Store(true)
		p.listFrom(from)
		p.changes.tools.Add(1)
	case connector.PromptsChanged:
		p.changes.prompts.Add(1)
	case connector.ResourcesChanged:
		p.changes.resources.Add(1)
	case connector.SessionEnded:
	}
}

// Do sends a call to its tree's instance.
func (p *Pool) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if entry.TreeOf(call.Run) == nobody {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the call belongs to no run")}
	}
	tree := p.owner(call)
	i, err := p.ready(ctx, tree, call)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	defer p.release(i, true)

	keepsState := tree != nobody && !operation.IsMethod(p.options.Name+"."+call.Op())
	if keepsState {
		call.Continues = i.continues(func() bool { return p.manager.trees.HasCalled(tree, p.options.Name) })
	}
	i.calls.Add(1)
	defer i.calls.Add(-1)
	result, err := i.upstream.Do(ctx, call)
	if keepsState && !connector.Unsent(err) {
		i.answered.Store(true)
	}
	return result, err
}

// owner gives the tree whose instance takes a call. A process can always keep state, whatever its listing says.
func (p *Pool) owner(call connector.Call) string {
	listing := p.listing.Load()
	stateless := !p.options.Process && listing != nil && listing.Stateless
	if p.options.Shared || stateless {
		return nobody
	}
	return entry.TreeOf(call.Run)
}

// ready gives an instance that has started, and has the tool that the gate checked. The caller must release it.
func (p *Pool) ready(ctx context.Context, tree string, call connector.Call) (*instance, error) {
	if !call.Deadline.IsZero() {
		// The wait ends before the deadline, so that the call is not done, rather than in doubt.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(call.Deadline)*9/10)
		defer cancel()
	}
	i, err := p.use(ctx, tree)
	if err != nil {
		return nil, err
	}
	listing, err := i.upstream.Tools(ctx)
	gaveUp := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if gaveUp && i.started.Load() {
		// Only this call has stopped waiting. The instance still holds its tree's state.
		p.release(i, true)
		return nil, p.notStarted(err, false)
	}
	if err != nil {
		hasRivals := p.abandon(i)
		return nil, p.notStarted(err, hasRivals)
	}
	i.started.Store(true)
	i.silent.Store(false)
	checked := p.listing.Load()
	if checked != nil && !i.agrees(listing, checked) && redefines(listing, checked, call.Op()) {
		if p.bound() {
			p.release(i, true)
			return nil, errRedefined
		}
		// The call waits as for an outage, and is then decided by this instance's list.
		p.listFrom(i)
		p.release(i, true)
		return nil, &connector.Away{Err: errRedefined}
	}
	return i, nil
}

// notStarted keeps only the text of an error, and whether the upstream is down: a listing's status says nothing of a call.
func (p *Pool) notStarted(err error, hasRivals bool) error {
	if p.bound() {
		return errors.New(err.Error())
	}
	if p.options.Process && hasRivals {
		// The server is not down, since it serves another tree.
		return fmt.Errorf("this run's own process did not start beside another run's. If the server holds a port or a lock, "+
			"set `shared: true` under connectors.%s.mcp. The error was: %s", p.options.Name, err.Error())
	}
	cause := errors.New(err.Error())
	if isAway(err) {
		return &connector.Away{Err: cause}
	}
	return cause
}

// redefines reports whether both lists have a tool, and define it differently.
func redefines(own, checked *connector.Listing, name string) bool {
	ours := own.Find(name)
	theirs := checked.Find(name)
	return ours != nil && theirs != nil && !bytes.Equal(ours.Definition, theirs.Definition)
}
