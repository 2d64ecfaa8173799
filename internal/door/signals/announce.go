package signals

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// NewReceiver announces in a ledger the events of the connectors for which stream gives one.
func NewReceiver(l *ledger.Ledger, stream func(connector string) *Stream) Receiver {
	return Receiver{
		Stream: stream,
		Now:    l.Now,
		Accept: func(ctx context.Context, connector string, t *Token) error { return announce(ctx, l, connector, t) },
	}
}

// announce records a token's id together with its events, so that they are announced exactly once.
func announce(ctx context.Context, l *ledger.Ledger, connector string, t *Token) error {
	if len(t.Events) == 0 && !t.Verifies {
		return nil
	}
	sum := sha256.Sum256([]byte(value.Text([]string{connector, t.Issuer, t.ID})))
	id := hex.EncodeToString(sum[:])
	return l.Update(ledger.Urgent(ctx), entry.HomeTree, func(tx *ledger.Tx) error {
		seen, err := store.One(tx, `SELECT 1 FROM security_events WHERE id = $1`, []any{id}, new(int))
		if err != nil || seen {
			return err
		}
		tx.Exec(`DELETE FROM security_events WHERE until < $1`, store.Micros(tx.Now))
		// The day more is for nodes whose clocks differ.
		tx.Exec(`INSERT INTO security_events VALUES ($1, $2)`, id, store.Micros(t.IssuedAt.Add(MaxAge+24*time.Hour)))
		if t.Verifies {
			tx.Append(entry.Subject{Kind: entry.HomeCredential}, map[string]any{"shared_signals_verified": connector, "issuer": t.Issuer})
		}
		for _, e := range t.Events {
			tx.Announce("", entry.Notice{Connector: connector, Kind: e.Kind, Source: "the shared signal " + e.Type + " from " + t.Issuer})
		}
		return nil
	})
}
