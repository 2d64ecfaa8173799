package pool

import (
	"context"
	"errors"
	"time"

	"behest/internal/connector"
	"behest/internal/panics"
)

// treePatience is how long a listing or a probe, which is on behalf of all trees, waits for one tree's instance.
const treePatience = 2 * time.Second

// Tools gives the same pointer for as long as the list is unchanged, whichever instance it comes from.
// It gives the last list rather than wait for a tree's instance: each call is compared with its own instance's list before it is sent.
func (p *Pool) Tools(ctx context.Context) (*connector.Listing, error) {
	last := p.listing.Load()
	i, ofTree, err := p.useLister(ctx)
	if errors.Is(err, errNoRoom) && last != nil {
		return last, nil
	}
	if err != nil {
		return nil, err
	}
	defer p.release(i, false)
	if !ofTree || last == nil {
		return p.list(ctx, i)
	}

	// A server may answer one request at a time, and one that leaves a listing unanswered is restarted.
	if i.silent.Load() || i.calls.Load() > 0 && !i.hasNews.Load() {
		return last, nil
	}
	patience, cancel := context.WithTimeout(ctx, treePatience)
	defer cancel()
	listing, err := p.list(patience, i)
	if errors.Is(err, context.DeadlineExceeded) && !isAway(err) {
		i.silent.Store(true)
		return last, nil
	}
	return listing, err
}

func (p *Pool) list(ctx context.Context, from *instance) (*connector.Listing, error) {
	listing, err := from.upstream.Tools(ctx)
	if err != nil {
		return nil, err
	}
	from.hasNews.Store(false)
	return p.publish(from, listing), nil
}

func (p *Pool) publish(from *instance, listing *connector.Listing) *connector.Listing {
	for {
		last := p.listing.Load()
		if from.agrees(listing, last) {
			return last
		}
		if !p.listing.CompareAndSwap(last, listing) {
			continue
		}
		if last != nil && !from.announced.Swap(false) {
			p.changes.tools.Add(1)
		}
		return listing
	}
}

// Probe asks the fittest instance and, if that is down or slow, another.
// A connector that is down has every tree's calls held, which one tree's instance must not bring about.
func (p *Pool) Probe(ctx context.Context, ask bool) error {
	first, err := p.useFittest(ctx)
	if err != nil {
		return err
	}
	answers := make(chan error, 2)
	go p.probeOne(ctx, first, ask, answers)
	awaited := 1
	select {
	case err = <-answers:
		if !isAway(err) {
			return err
		}
		awaited--
	case <-time.After(treePatience):
	}
	if second := p.takeFittest(first); second != nil {
		go p.probeOne(ctx, second, ask, answers)
		awaited++
	}
	for range awaited {
		err = <-answers
		if !isAway(err) {
			return err
		}
	}
	return err
}

// probeOne sends one instance's answer to a probe, and releases it.
func (p *Pool) probeOne(ctx context.Context, i *instance, ask bool, answers chan<- error) {
	defer p.release(i, false)
	defer panics.Recover(func(err error) { answers <- err })
	err := i.upstream.Probe(ctx, ask)
	i.silent.Store(isAway(err))
	answers <- err
}

func isAway(err error) bool {
	_, away := errors.AsType[*connector.Away](err)
	return away
}

// useLister gives the instance that lists, and whether it is a tree's. The caller must release it.
func (p *Pool) useLister(ctx context.Context) (i *instance, ofTree bool, err error) {
	if i, ofTree := p.takeLister(); i != nil {
		return i, ofTree, nil
	}
	if p.listing.Load() != nil {
		// A list that is known is not worth the room of a live tree.
		i, err = p.take(nobody, true)
		if i == nil && err == nil {
			err = errNoRoom
		}
		return i, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*roomPatience)
	defer cancel()
	i, err = p.use(ctx, nobody)
	return i, false, err
}

func (p *Pool) takeLister() (i *instance, ofTree bool) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	if p.lister == nil || p.lister.silent.Load() {
		p.lister = p.fittest(nil)
	}
	if p.lister == nil {
		return nil, false
	}
	p.lister.uses++
	return p.lister, p.lister.tree != nobody
}

// useFittest gives the fittest instance, or else a spare one. The caller must release it.
func (p *Pool) useFittest(ctx context.Context) (*instance, error) {
	if i := p.takeFittest(nil); i != nil {
		return i, nil
	}
	i, _, err := p.useLister(ctx)
	return i, err
}

// takeFittest may give nil. The caller must release any other.
func (p *Pool) takeFittest(except *instance) *instance {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	i := p.fittest(except)
	if i != nil {
		i.uses++
	}
	return i
}

// fittest gives the instance that is likeliest to answer at once, or nil. It is called with the lock held.
func (p *Pool) fittest(except *instance) *instance {
	var best *instance
	for _, i := range p.instances {
		if i != except && p.speaksForAll(i) && (best == nil || i.isFitterThan(best)) {
			best = i
		}
	}
	return best
}

// speaksForAll is called with the lock held.
func (p *Pool) speaksForAll(i *instance) bool { return !p.bound() || i.tree == nobody }

func (i *instance) isFitterThan(other *instance) bool {
	if silent := i.silent.Load(); silent != other.silent.Load() {
		return !silent
	}
	if idle := i.calls.Load() == 0; idle != (other.calls.Load() == 0) {
		return idle
	}
	return i.lastUse.After(other.lastUse)
}

// listFrom has the next listing taken from an instance whose list differs, even if it is at work.
func (p *Pool) listFrom(i *instance) {
	i.hasNews.Store(true)
	i.silent.Store(false)
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	if p.instances[i.tree] == i && p.speaksForAll(i) {
		p.lister = i
	}
}
