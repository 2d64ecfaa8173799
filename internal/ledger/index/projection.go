package index

import (
	"context"
	"errors"
	"time"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// Feed is the sealed entries of all trees, in the order of the Merkle log. A tree's entries come in their own order.
type Feed interface {
	// Sync seals all that has been appended, so that the feed has it.
	Sync(ctx context.Context) error
	// Scan shows about most entries from a position on, and gives the position to go on from.
	Scan(from int64, most int, payloads bool, found func(e *entry.Entry, payload []byte) error) (next int64, err error)
	Now() time.Time
}

// Batch turns one page of the feed into changes to a projection's tables.
type Batch interface {
	// Add is given each entry, outside any transaction. It must write nothing, since another node may take the page.
	// A large payload comes as its [entry.Outline]. It is nil if there is none, if it was erased, or if the owner is shown none.
	Add(e *entry.Entry, payload []byte) error
	// Save runs in the transaction that moves the projection's position past the page.
	Save(tx *Tx) error
}

// Projection keeps one owner's tables up to date with the feed. However many nodes run it, and whenever one of
// them dies, each entry is saved exactly once. It takes no lock that a call needs, and cannot append to the ledger.
type Projection struct {
	Tables
	store *store.Store
	feed  Feed
	// running is held while this process catches up, so that two callers do not both read each page.
	running chan struct{}
}

// NewProjection gives an owner its handle.
func NewProjection(s *store.Store, feed Feed, owner Owner) *Projection {
	return &Projection{Tables: NewTables(s, owner), store: s, feed: feed, running: make(chan struct{}, 1)}
}

// Write changes the owner's tables, one transaction at a time over all nodes. Fn must not wait for anything.
func (p *Projection) Write(ctx context.Context, fn func(*Tx) error) error {
	return p.store.WriteApart(ctx, p.owner.lock, func(tx *store.Tx) error { return Within(tx, p.owner, fn) })
}

// CatchUp saves every entry that was appended before the call.
func (p *Projection) CatchUp(ctx context.Context, newBatch func() Batch) error {
	select {
	case p.running <- struct{}{}:
		defer func() { <-p.running }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := p.feed.Sync(ctx); err != nil {
		return err
	}
	for {
		more, err := p.Step(ctx, newBatch())
		if err != nil || !more {
			return err
		}
	}
}

// Step saves the next page of what has been sealed, and reports whether there may be more.
func (p *Projection) Step(ctx context.Context, batch Batch) (more bool, err error) {
	from, following, err := p.owner.position(p.store)
	if err != nil || !following {
		return false, err
	}
	next, err := p.feed.Scan(from, p.owner.page, p.owner.payloads, batch.Add)
	if err != nil || next == from {
		return false, err
	}
	overtaken := false
	err = p.Write(ctx, func(tx *Tx) error {
		position, following, err := p.owner.position(tx.inner)
		if err != nil {
			return err
		}
		overtaken = !following || position != from
		if overtaken {
			return nil
		}
		tx.inner.Exec(`INSERT INTO projections (name, position) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET position = $2`, p.owner.name, next)
		return batch.Save(tx)
	})
	if err != nil {
		return false, err
	}
	// The node that took the page may have had a shorter one.
	return overtaken || p.isFull(from, next), nil
}

// Deliver is Step for an owner that sends the page to the outside, which no transaction can cover. Other nodes keep
// off the page for as long as the lease. It comes again unless send reports that it is done with it, and also if this node dies.
func (p *Projection) Deliver(ctx context.Context, lease time.Duration, send func([]entry.Entry) (done bool, err error)) (more bool, err error) {
	from, following, err := p.owner.position(p.store)
	if err != nil || !following {
		return false, err
	}
	var page []entry.Entry
	next, err := p.feed.Scan(from, p.owner.page, false, func(e *entry.Entry, _ []byte) error {
		page = append(page, *e)
		return nil
	})
	if err != nil || next == from {
		return false, err
	}
	leased, err := p.lease(ctx, from, lease)
	if err != nil || !leased {
		return false, err
	}
	done, sendErr := send(page)
	if !done {
		next = from
	}
	err = p.Write(context.WithoutCancel(ctx), func(tx *Tx) error {
		tx.inner.Exec(`UPDATE projections SET position = $3, until = 0 WHERE name = $1 AND position = $2`, p.owner.name, from, next)
		return nil
	})
	return p.isFull(from, next), errors.Join(sendErr, err)
}

func (p *Projection) isFull(from, next int64) bool { return next-from >= int64(p.owner.page) }

// lease reports whether the projection is at a position and free, and if so keeps other nodes from it for a while.
func (p *Projection) lease(ctx context.Context, position int64, length time.Duration) (leased bool, err error) {
	err = p.Write(ctx, func(tx *Tx) error {
		now := p.feed.Now()
		args := []any{p.owner.name, position, store.Micros(now), store.Micros(now.Add(length))}
		const take = `UPDATE projections SET until = $4 WHERE name = $1 AND position = $2 AND until <= $3 RETURNING name`
		leased, err = store.One(tx.inner, take, args, new(string))
		return err
	})
	return leased, err
}

// Following reports whether the projection reads the feed at all.
func (p *Projection) Following() (bool, error) {
	_, following, err := p.owner.position(p.store)
	return following, err
}

func (o Owner) position(q store.Querier) (position int64, following bool, err error) {
	found, err := store.One(q, `SELECT position FROM projections WHERE name = $1`, []any{o.name}, &position)
	return position, found || !o.optIn, err
}

// Follow has the owner read the feed from its present end, so that it meets no history. One that already does carries on.
func (tx *Tx) Follow() error {
	end, err := End(tx.inner)
	if err != nil {
		return err
	}
	tx.inner.Exec(`INSERT INTO projections (name, position) VALUES ($1, $2) ON CONFLICT DO NOTHING`, tx.owner.name, end)
	return nil
}

// Unfollow undoes Follow.
func (tx *Tx) Unfollow() { tx.inner.Exec(`DELETE FROM projections WHERE name = $1`, tx.owner.name) }

// End is the position after the last sealed entry.
func End(q store.Querier) (position int64, err error) {
	_, err = store.One(q, `SELECT position + last - first + 1 FROM log ORDER BY position DESC LIMIT 1`, nil, &position)
	return position, err
}
