package notify

import (
	"context"
	"slices"
	"time"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

const (
	cursor ledger.Cursor = "notify"
	// A page of the feed is one transaction, and a look reads only so many before it sends.
	page, pagesPerLook = 2000, 20
	// watch stands in place of an entry's number in the row that watches a grant.
	watch = 0
)

// topics gives, for each kind of entry that matters, the word for it in `on`.
var topics = map[entry.Kind]string{
	entry.RequestOpened: load.OnRequest, entry.RequestAnswered: load.OnAnswer, entry.RequestClosed: load.OnAnswer, entry.RunEnded: load.OnEnd,
	entry.RunIssued: load.OnExpiry, entry.RunResumed: load.OnExpiry, entry.GrantRenewed: load.OnExpiry, entry.GrantWidened: load.OnExpiry, entry.GrantAmended: load.OnExpiry,
}

// Configure belongs in the transaction that puts an operator's file in force. A new receiver
// hears of all that happens from then on, and of nothing earlier. A removed one is owed nothing.
func Configure(tx *store.Tx, now time.Time, before, after []*load.Receiver) error {
	known, err := store.Strings(tx, `SELECT id FROM receivers`)
	if err != nil {
		return err
	}
	for _, id := range known {
		if find(after, id) == nil {
			tx.Exec(`DELETE FROM receivers WHERE id = $1`, id)
			tx.Exec(`DELETE FROM outbox WHERE receiver = $1`, id)
		}
	}
	for _, r := range after {
		tx.Exec(`INSERT INTO receivers (id, since) VALUES ($1, $2) ON CONFLICT DO NOTHING`, r.ID, store.Micros(now))
		was := find(before, r.ID)
		if slices.Contains(r.On, load.OnExpiry) && (was == nil || was.Warn != r.Warn || !slices.Contains(was.On, load.OnExpiry) || !slices.Equal(was.Issuers, r.Issuers)) {
			// An expiry that is yet to come is no history, so the runs under way are looked at once.
			tx.Exec(`INSERT INTO outbox (receiver, tree, seq, due) SELECT CAST($1 AS TEXT), tree, 0, CAST($2 AS BIGINT) FROM runs WHERE state IN ($3, $4)
				ON CONFLICT (receiver, tree, seq) DO UPDATE SET due = excluded.due`, r.ID, store.Micros(now), tree.Running, tree.Waiting)
		}
	}
	if len(after) == 0 {
		cursor.Forget(tx)
		return nil
	}
	return cursor.Start(tx)
}

// gather turns the entries from a position on into rows of the outbox, and moves the cursor in the same transaction.
func (n *Notifier) gather(ctx context.Context, from int64) error {
	for range pagesPerLook {
		entries, next, err := n.Ledger.Feed(from, page)
		if err != nil || next == from {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e entry.Entry) bool {
			topic := topics[e.Kind]
			return topic == "" || (topic == load.OnEnd || topic == load.OnExpiry) && e.Run != entry.RunID(e.Tree)
		})
		receivers, ours := n.Config().Notify, false
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			if ours, err = cursor.Claim(tx, from, n.Ledger.Now(), time.Time{}); err != nil || !ours {
				return err
			}
			cursor.Move(tx, from, next)
			for i := 0; i < len(receivers) && len(entries) > 0 && err == nil; i++ {
				err = post(tx, receivers[i], entries)
			}
			return err
		})
		if from = next; err != nil || !ours {
			return err
		}
	}
	return nil
}

// post adds what one receiver is owed. The filters that need more than the entry are applied as a message is made.
func post(tx *store.Tx, r *load.Receiver, entries []entry.Entry) error {
	var since int64
	if known, err := store.One(tx, `SELECT since FROM receivers WHERE id = $1`, []any{r.ID}, &since); err != nil || !known {
		return err
	}
	const insert = `INSERT INTO outbox (receiver, tree, seq, due) VALUES ($1, $2, $3, $4) ON CONFLICT (receiver, tree, seq) DO UPDATE SET due = $4`
	watched := map[string]time.Time{}
	for _, e := range entries {
		topic, due := topics[e.Kind], e.At
		switch topic {
		case load.OnRequest:
			due = due.Add(r.After)
		case load.OnExpiry:
			watched[e.Tree] = e.At
		case load.OnEnd:
			if _, brief := watched[e.Tree]; !brief {
				tx.Exec(`DELETE FROM outbox WHERE receiver = $1 AND tree = $2 AND seq = 0`, r.ID, e.Tree)
			}
			delete(watched, e.Tree)
		}
		if topic != load.OnExpiry && store.Micros(e.At) >= since && wants(r, e) {
			tx.Exec(insert, r.ID, e.Tree, e.Seq, store.Micros(due))
		}
	}
	if slices.Contains(r.On, load.OnExpiry) {
		for id, at := range watched {
			tx.Exec(insert, r.ID, id, watch, store.Micros(at))
		}
	}
	return nil
}
