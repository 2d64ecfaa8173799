package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/store/driver"
)

const (
	// retryPause parts two attempts to reach the database, and lockPause two for a tree that another node has.
	retryPause = 50 * time.Millisecond
	lockPause  = time.Millisecond
	// maxCached bounds the answers in a settledCache.
	maxCached = 4096
)

var errLocked = errors.New("another node keeps the run locked")

// lanes holds what a node's batches share. A batch is a lane of its own: it has one connection, and is for one key.
// So a slow transaction keeps no lock of another tree, and only those that follow it in its own tree share its commit.
type lanes struct {
	// taken has an element for each batch of a tree that is neither urgent nor the home's.
	taken chan struct{}
	// failure is the last attempt to begin a batch, or nil if that reached the database.
	failure atomic.Pointer[failure]
	// lastCommit is the time.Duration that the last commit took.
	lastCommit atomic.Int64

	mu sync.Mutex
	// parked holds the batches that a transaction has left open for the next of its key.
	parked  map[driver.Key]*batch
	settled *settledCache
}

type failure struct {
	err error
	at  time.Time
}

func newLanes() *lanes {
	return &lanes{taken: make(chan struct{}, treeLanes), parked: map[driver.Key]*batch{}}
}

// Write implements [driver.Driver].
func (db *DB) Write(ctx context.Context, t *driver.Transaction) error {
	db.writing.RLock()
	defer db.writing.RUnlock()
	b := db.lanes.unpark(t.Key, nil)
	if b == nil {
		var err error
		b, err = db.beginPatiently(ctx, t)
		if err != nil {
			return err
		}
	}
	result := b.run(t)
	left := t.GroupTime(time.Duration(db.lanes.lastCommit.Load())) - time.Since(b.began)
	if left > 0 && b.hasRoom() && mayShareCommit(t) {
		db.lanes.park(b)
		t.Held.Release()
		b.awaitOthers(left)
	} else {
		b.finish()
	}
	return b.resultOf(result)
}

// mayShareCommit reports whether another transaction follows this one, and it may wait for that.
func mayShareCommit(t *driver.Transaction) bool {
	return !t.Urgent && t.ReleasesEarly() && t.Held.Wanted()
}

// awaitOthers waits for those that follow to finish a parked batch, and does so itself if none has come in time.
func (b *batch) awaitOthers(left time.Duration) {
	timer := time.NewTimer(left)
	defer timer.Stop()
	select {
	case <-b.done:
		return
	case <-timer.C:
	}
	if b.db.lanes.unpark(b.key, b) != nil {
		b.finish()
	}
	<-b.done
}

func (l *lanes) park(b *batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.parked[b.key] = b
}

// unpark takes the batch that is parked under a key, or gives nil. If only is set, it takes no other.
func (l *lanes) unpark(key driver.Key, only *batch) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.parked[key]
	if only != nil && b != only {
		return nil
	}
	delete(l.parked, key)
	return b
}

// beginPatiently tries to begin a batch until the caller leaves, or the database or the tree has been out of reach for too long.
func (db *DB) beginPatiently(ctx context.Context, t *driver.Transaction) (*batch, error) {
	var lockedSince time.Time
	for {
		b, err := db.beginInLane(ctx, t, !lockedSince.IsZero())
		if err == nil {
			return b, nil
		}
		pause := retryPause
		patience := db.patience
		if errors.Is(err, errLocked) {
			if lockedSince.IsZero() {
				lockedSince = time.Now()
				continue
			}
			pause = min(lockPause+time.Since(lockedSince)/10, retryPause)
			patience = lockWait
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if db.closed() || time.Since(t.Arrived) > patience {
			return nil, driver.Unavailable(err)
		}
		time.Sleep(pause)
	}
}

// beginInLane makes one attempt. Trees leave some connections to the home, to what is urgent, and to those who work apart.
func (db *DB) beginInLane(ctx context.Context, t *driver.Transaction, block bool) (*batch, error) {
	leave := func() {}
	if t.Tree != "" && t.Tree != driver.HomeTree && !t.Urgent {
		select {
		case db.lanes.taken <- struct{}{}:
			leave = func() { <-db.lanes.taken }
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	b, err := db.beginUnlessAway(t, block)
	if err != nil {
		leave()
		return nil, err
	}
	b.leaveLane = leave
	return b, nil
}

// beginUnlessAway spares a transaction that has waited out its patience behind failed attempts a slow one of its own.
func (db *DB) beginUnlessAway(t *driver.Transaction, block bool) (*batch, error) {
	if db.closed() {
		return nil, driver.ErrClosed
	}
	if last := db.lanes.failure.Load(); last != nil && last.at.Sub(t.Arrived) > db.patience {
		return nil, last.err
	}
	b, err := db.begin(t.Key, block)
	if err == nil || errors.Is(err, errLocked) {
		db.lanes.failure.Store(nil)
		return b, err
	}
	db.writers.Reset()
	db.lanes.failure.Store(&failure{err: err, at: time.Now()})
	return nil, err
}

// settledCache holds the answers to queries of settled rows while the home's tree stays as it is.
type settledCache struct {
	generation string
	// answers holds bufferedRows, of which there are count.
	answers sync.Map
	count   atomic.Int64
}

func (l *lanes) settledAt(generation string) *settledCache {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settled == nil || l.settled.generation != generation || l.settled.count.Load() > maxCached {
		l.settled = &settledCache{generation: generation}
	}
	return l.settled
}
