package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// expirySeq stands in place of an entry's number in the row that watches a tree's grant for expiry.
const expirySeq = 0

const upsertRow = `INSERT INTO outbox (receiver, tree, seq, due) VALUES ($1, $2, $3, $4)
	ON CONFLICT (receiver, tree, seq) DO UPDATE SET due = $4`

// errUnknownReceiver has a page gathered again, by the operator's file that is now in force.
var errUnknownReceiver = errors.New("a receiver was added as the feed was being read")

// topics gives, for each kind of entry that matters, the word for it in `on`.
var topics = map[entry.Kind]string{
	entry.RequestOpened:   config.OnRequest,
	entry.RequestAnswered: config.OnAnswer,
	entry.RequestClosed:   config.OnAnswer,
	entry.RunEnded:        config.OnEnd,
	entry.RunIssued:       config.OnExpiry,
	entry.RunResumed:      config.OnExpiry,
	entry.GrantRenewed:    config.OnExpiry,
	entry.GrantWidened:    config.OnExpiry,
	entry.GrantAmended:    config.OnExpiry,
}

// Configure belongs in the transaction that puts an operator's file in force. A new receiver
// hears of all that happens from then on, and of nothing earlier. A removed one is owed nothing.
func Configure(tx *index.Tx, now time.Time, before, after []*config.Receiver) error {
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
		if !warningsChanged(find(before, r.ID), r) {
			continue
		}
		if err := watchRunsUnderWay(tx, r.ID, now); err != nil {
			return err
		}
	}
	if len(after) == 0 {
		tx.Unfollow()
		return nil
	}
	return tx.Follow()
}

// warningsChanged reports whether a receiver may be owed other warnings of expiry than it was. Was is nil for a new one.
func warningsChanged(was, is *config.Receiver) bool {
	if !slices.Contains(is.On, config.OnExpiry) {
		return false
	}
	return was == nil || !slices.Contains(was.On, config.OnExpiry) || was.Warn != is.Warn || !slices.Equal(was.Issuers, is.Issuers)
}

// watchRunsUnderWay has their grants looked at once, since an expiry that is yet to come is no history.
func watchRunsUnderWay(tx *index.Tx, receiver string, now time.Time) error {
	trees, err := tx.TreesUnderWay()
	if err != nil {
		return err
	}
	for _, tree := range trees {
		tx.Exec(upsertRow, receiver, tree, expirySeq, store.Micros(now))
	}
	return scheduleNextTry(tx, receiver, now)
}

// gather turns all that has been sealed into rows of the outbox.
func (n *Notifier) gather(ctx context.Context) error {
	following, err := n.parts.Outbox.Following()
	if err != nil || !following {
		return err
	}
	for !n.parts.Paused() {
		more, err := n.parts.Outbox.Step(ctx, &page{receivers: n.parts.Config().Notify, now: n.parts.Ledger.Now})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// page is the [index.Batch] for one page of the feed.
type page struct {
	receivers []*config.Receiver
	now       func() time.Time
	// entries holds those that some receiver might want.
	entries []entry.Entry
}

func (p *page) Add(e *entry.Entry, _ []byte) error {
	topic, matters := topics[e.Kind]
	firstRunOnly := topic == config.OnEnd || topic == config.OnExpiry
	if e.Kind == entry.RequestClosed && slices.Contains(e.Codes, entry.CodeReplaced) {
		return nil
	}
	if matters && (!firstRunOnly || e.Run == entry.RunID(e.Tree)) {
		p.entries = append(p.entries, *e)
	}
	return nil
}

func (p *page) Save(tx *index.Tx) error {
	if len(p.entries) == 0 {
		return nil
	}
	since := map[string]int64{}
	var id string
	var micros int64
	err := store.Each(tx, `SELECT id, since FROM receivers`, nil, []any{&id, &micros}, func() error {
		if find(p.receivers, id) == nil {
			return errUnknownReceiver
		}
		since[id] = micros
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range p.receivers {
		from, known := since[r.ID]
		if !known || !p.addRows(tx, r, from) {
			continue
		}
		if err := scheduleNextTry(tx, r.ID, p.now()); err != nil {
			return err
		}
	}
	return nil
}

// addRows adds what one receiver is owed of the entries made since a time, and reports whether there was any.
// The filters that need more than the entry are applied as a message is made.
func (p *page) addRows(tx *index.Tx, r *config.Receiver, since int64) (added bool) {
	add := func(tree string, seq int64, due time.Time) {
		tx.Exec(upsertRow, r.ID, tree, seq, store.Micros(due))
		added = true
	}
	// grantChanged holds when the grant of each tree that has not ended last changed in this page.
	grantChanged := map[string]time.Time{}
	for _, e := range p.entries {
		due := e.At
		switch topics[e.Kind] {
		case config.OnExpiry:
			grantChanged[e.Tree] = e.At
			continue
		case config.OnRequest:
			due = due.Add(max(r.After, settlingTime(e)))
		case config.OnEnd:
			// A run that began in this page has no row. Any other that is left is dropped when it falls due.
			if _, inThisPage := grantChanged[e.Tree]; !inThisPage {
				tx.Exec(`DELETE FROM outbox WHERE receiver = $1 AND tree = $2 AND seq = $3`, r.ID, e.Tree, expirySeq)
			}
			delete(grantChanged, e.Tree)
		}
		if store.Micros(e.At) >= since && wants(r, e) {
			add(e.Tree, e.Seq, due)
		}
	}
	if slices.Contains(r.On, config.OnExpiry) {
		for tree, at := range grantChanged {
			add(tree, expirySeq, at)
		}
	}
	return added
}

// settlingTime is how long a request must stay open to be worth a message. One for held changes is replaced with each change.
func settlingTime(opened entry.Entry) time.Duration {
	if slices.Contains(opened.Codes, entry.CodeReplaced) {
		return time.Minute
	}
	return 0
}
