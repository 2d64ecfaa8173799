// Package notify sends word of what needs the operator. It follows the ledger's feed into an
// outbox, and sends from that, so no call waits for it. Start at [Notifier.Run].
package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// pollEvery is about how late a sealed entry or a due message is noticed.
const pollEvery = 250 * time.Millisecond

// Notifier serves the receivers of one home. Any number of nodes may each run one.
type Notifier struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	// Config gives the operator's file in force, and URL where people reach Behest unless that says otherwise.
	Config func() *load.Operator
	URL    string
	// Key signs the webhooks that have no secret of their own.
	Key keys.Key
	// Resolve fills credential://NAME in a setting, and Scrub removes credentials from a text.
	Resolve func(ctx context.Context, setting string) (string, error)
	Scrub   func(string) string
	Paused  func() bool

	// sending holds the ids of the receivers that this node is sending to.
	sending sync.Map
}

// Run works until ctx ends. Each receiver is sent to apart, so a slow one delays no other.
func (n *Notifier) Run(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for pause := pollEvery; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = pollEvery
		if err := n.look(ctx, &senders); err != nil && ctx.Err() == nil {
			slog.Error("notifications could not be gathered", "error", err)
			pause = 5 * time.Second
		}
	}
}

func (n *Notifier) look(ctx context.Context, senders *sync.WaitGroup) error {
	if n.Paused() {
		return nil
	}
	from, started, err := cursor.Position(n.Store)
	if err != nil || !started {
		return err
	}
	if err := n.gather(ctx, from); err != nil {
		return err
	}
	ids, err := store.Strings(n.Store, `SELECT id FROM receivers WHERE until <= $1 AND EXISTS (SELECT 1 FROM outbox WHERE receiver = id AND due <= $1)`,
		store.Micros(n.Ledger.Now()))
	for _, id := range ids {
		if _, busy := n.sending.LoadOrStore(id, true); !busy {
			senders.Go(func() {
				defer n.sending.Delete(id)
				n.serve(ctx, id)
			})
		}
	}
	return err
}

// write changes the outbox, holding no lock that a call needs.
func (n *Notifier) write(ctx context.Context, fn func(*store.Tx) error) error {
	return n.Store.WriteApart(ctx, string(cursor), fn)
}

func find(receivers []*load.Receiver, id string) *load.Receiver {
	if i := slices.IndexFunc(receivers, func(r *load.Receiver) bool { return r.ID == id }); i >= 0 {
		return receivers[i]
	}
	return nil
}
