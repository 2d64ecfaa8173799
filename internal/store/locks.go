package store

import (
	"context"
	"sync"

	"behest/internal/store/driver"
)

type urgentKey struct{}

// Urgent marks the transactions that are made under a context as ones that end access. Each goes ahead of all that
// wait for its locks, and is committed at once. Nothing that an agent can repeat may be urgent, or it would starve the rest.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether a context came from [Urgent].
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

// locks orders the transactions of one process. Each takes the lock of its key, and then the home's.
// So of all that one tree has queued, only the first can be in the way of another tree.
type locks struct {
	mu    sync.Mutex
	byKey map[driver.Key]*keyLock
	home  homeLock
}

type keyLock struct {
	driver.Lock
	// users counts those who hold it or wait for it. At zero it is forgotten.
	users int
}

// held implements [driver.Held].
type held struct {
	lock    *keyLock
	home    *homeLock
	release func()
}

func (h held) Wanted() bool { return h.lock.Waiting() > 0 }
func (h held) Urged() bool  { return h.lock.Urged() || h.home.claimWaits() }
func (h held) Release()     { h.release() }

// take waits for a transaction's locks, unless ctx ends first.
func (l *locks) take(ctx context.Context, key driver.Key, urgent bool) (driver.Held, error) {
	lock := l.use(key)
	if err := lock.Take(ctx, urgent); err != nil {
		l.stopUsing(key)
		return nil, err
	}
	releaseKey := func() {
		lock.Release()
		l.stopUsing(key)
	}
	takeHome := l.home.share
	if key.Tree == HomeTree {
		takeHome = l.home.claim
	}
	releaseHome, err := takeHome(ctx, urgent)
	if err != nil {
		releaseKey()
		return nil, err
	}
	release := sync.OnceFunc(func() {
		releaseHome()
		releaseKey()
	})
	return held{lock: lock, home: &l.home, release: release}, nil
}

func (l *locks) use(key driver.Key) *keyLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey[key] == nil {
		l.byKey[key] = &keyLock{}
	}
	l.byKey[key].users++
	return l.byKey[key]
}

func (l *locks) stopUsing(key driver.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKey[key].users--
	if l.byKey[key].users == 0 {
		delete(l.byKey, key)
	}
}
