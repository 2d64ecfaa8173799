package postgres

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"behest/internal/store/driver"
)

const (
	// groupTime is how long a group goes on taking transactions, since it keeps all its locks until the last is done.
	groupTime = 100 * time.Millisecond
	// retryPause parts two attempts to reach the database, and lockPause two for a tree that another node has.
	retryPause = 50 * time.Millisecond
	lockPause  = time.Millisecond
	// blockEvery is how often a lane stops to wait for such a tree, so that a busy node cannot keep it for ever.
	blockEvery = 50 * time.Millisecond
	// maxCached bounds the answers in a lane's cache.
	maxCached = 4096
)

var errLocked = errors.New("another node keeps the run locked")

// queued is a transaction in a lane.
type queued struct {
	*driver.Transaction
	ctx context.Context
	// tree is the transaction's, as PostgreSQL's text can hold it.
	tree string
	// stuck is when it was first found unable to begin.
	stuck time.Time
	// result is its own, until the commit has one for the whole group.
	result error
}

// Submit implements [driver.Driver].
func (db *DB) Submit(ctx context.Context, group ...*driver.Transaction) error {
	all := make([]*queued, len(group))
	for i, t := range group {
		all[i] = &queued{Transaction: t, ctx: ctx, tree: asText(t.Tree)}
	}
	if name := all[0].Apart; name != "" {
		return db.withLocalLock(ctx, name, func() error {
			for _, q := range all {
				db.runApart(q)
			}
			return nil
		})
	}
	return driver.Send(ctx, db.laneOf(all[0].tree).queue, all, db.closing)
}

func (db *DB) laneOf(tree string) *lane {
	switch tree {
	case "":
		return db.restLane
	case driver.HomeTree:
		return db.homeLane
	}
	return db.treeLanes[maphash.String(db.seed, tree)%treeLanes]
}

// runApart runs a transaction in a batch of its own, outside the lanes.
func (db *DB) runApart(q *queued) {
	began := time.Now()
	only := []*queued{q}
	for {
		b, err := db.begin(only, "")
		if err == nil {
			b.run(q)
			b.finish(only)
			return
		}
		if db.closed() || time.Since(began) > db.patience {
			q.Finish(driver.Unavailable(err))
			return
		}
		time.Sleep(retryPause)
	}
}

// lane runs transactions one at a time, and commits them in groups.
type lane struct {
	db    *DB
	queue chan []*queued
	// backlog holds those that have yet to run, oldest first.
	backlog []*queued
	// lastBlocked is when it last waited for a tree's lock.
	lastBlocked time.Time
	cache       settledCache
}

func (db *DB) startLane() *lane {
	l := &lane{db: db, queue: make(chan []*queued)}
	db.working.Go(l.work)
	return l
}

func (l *lane) work() {
	var pause time.Duration
	for l.gather(pause) {
		pause = l.runGroup()
	}
	for _, q := range l.backlog {
		q.Finish(driver.Unavailable(driver.ErrClosed))
	}
}

// gather waits for a transaction or, if some are left over, for at most pause. It reports whether to go on.
func (l *lane) gather(pause time.Duration) bool {
	var again <-chan time.Time
	if len(l.backlog) > 0 {
		again = time.After(pause)
	}
	select {
	case more := <-l.queue:
		l.backlog = append(l.backlog, more...)
	case <-again:
	case <-l.db.closing:
		return false
	}
	for range driver.MaxGroup {
		select {
		case more := <-l.queue:
			l.backlog = append(l.backlog, more...)
		default:
			return true
		}
	}
	return true
}

// runGroup runs the transactions whose trees it can lock, and gives the time to wait before trying the rest.
func (l *lane) runGroup() time.Duration {
	var blockFor string
	if oldest := l.backlog[0]; !oldest.stuck.IsZero() && time.Since(l.lastBlocked) > blockEvery {
		blockFor = oldest.tree
		defer func() { l.lastBlocked = time.Now() }()
	}
	b, err := l.db.begin(l.backlog, blockFor)
	if blockFor != "" && hasCode(err, lockNotAvailable) {
		return 0
	}
	if err != nil {
		l.db.writers.Reset()
		l.backlog = slices.DeleteFunc(l.backlog, func(q *queued) bool { return q.givesUp(l.db.patience, err) })
		return retryPause
	}
	b.cache = l.cache.at(b.generation)
	ran := l.runUnlocked(b)
	b.finish(ran)
	if len(ran) > 0 || len(l.backlog) == 0 {
		return 0
	}
	return min(lockPause+time.Since(l.backlog[0].stuck)/10, retryPause)
}

// runUnlocked runs in a batch as much of the backlog as may share it, and leaves the rest in order.
func (l *lane) runUnlocked(b *batch) []*queued {
	var ran, left []*queued
	began := time.Now()
	for _, q := range l.backlog {
		full := len(ran) == driver.MaxGroup || len(ran) > 0 && time.Since(began) > groupTime
		switch {
		case b.lockedElsewhere[q.tree]:
			if !q.givesUp(lockWait, errLocked) {
				left = append(left, q)
			}
		case full || b.err != nil:
			left = append(left, q)
		default:
			ran = append(ran, q)
			b.run(q)
		}
	}
	l.backlog = left
	return ran
}

// givesUp fails a transaction that cannot begin, once that has lasted for patience or its caller has left.
func (q *queued) givesUp(patience time.Duration, cause error) bool {
	if q.stuck.IsZero() {
		q.stuck = time.Now()
	}
	switch {
	case q.ctx.Err() != nil:
		q.Finish(q.ctx.Err())
	case time.Since(q.stuck) > patience:
		q.Finish(driver.Unavailable(cause))
	default:
		return false
	}
	return true
}

// settledCache holds the answers to queries of settled rows while the home's tree stays as it is.
type settledCache struct {
	generation string
	answers    map[string]bufferedRows
}

func (c *settledCache) at(generation string) map[string]bufferedRows {
	if c.answers == nil || c.generation != generation || len(c.answers) > maxCached {
		*c = settledCache{generation, map[string]bufferedRows{}}
	}
	return c.answers
}
