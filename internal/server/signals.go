package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"behest/internal/door/signals"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/server/connectors"
	"behest/internal/store"
)

// stream is nil for a connector that takes no shared signals.
func (s *Server) stream(c *load.Signals) (stream *signals.Stream, err error) {
	if c == nil {
		return nil, nil
	}
	stream = &signals.Stream{Issuer: c.Issuer, Audience: c.Audience, Subjects: c.Subjects}
	if c.KeysURL != "" {
		stream.Keys, err = signals.KeysAt(c.KeysURL, s.options.Now)
	} else {
		stream.Keys, err = signals.KeysIn(c.Keys)
	}
	if err != nil {
		return nil, fmt.Errorf("the key set of shared_signals cannot be used: %w", err)
	}
	return stream, nil
}

func (s *Server) signalReceiver() http.Handler {
	return signals.Receiver{Now: s.ledger.Now, Accept: s.acceptSignal, Stream: s.streamOf}
}

// streamOf gives a connector's stream, with its login if it takes one.
func (s *Server) streamOf(name string) *signals.Stream {
	w := s.worlds.look().connectors[name]
	if w == nil || w.stream == nil {
		return nil
	}
	stream := *w.stream
	if login, ok := connectors.LoginOf(w.Connector); ok {
		stream.Login = func() (signals.Login, error) {
			held, err := s.keeper.Held(login)
			who := held.Identity
			return signals.Login{Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, Tokens: held.Tokens}, err
		}
	}
	return &stream
}

// acceptSignal records a token's id together with its events, so that they are announced exactly once.
func (s *Server) acceptSignal(ctx context.Context, name string, t *signals.Token) error {
	if len(t.Events) == 0 && !t.Verifies {
		return nil
	}
	sum := sha256.Sum256([]byte(value.Text([]string{name, t.Issuer, t.ID})))
	id := hex.EncodeToString(sum[:])
	return s.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		if seen, err := store.One(tx, `SELECT 1 FROM security_events WHERE id = $1`, []any{id}, new(int)); seen || err != nil {
			return err
		}
		tx.Exec(`DELETE FROM security_events WHERE until < $1`, store.Micros(tx.Now))
		// The day more is for nodes whose clocks differ.
		tx.Exec(`INSERT INTO security_events VALUES ($1, $2)`, id, store.Micros(t.IssuedAt.Add(signals.MaxAge+24*time.Hour)))
		if t.Verifies {
			tx.Append(entry.Subject{Kind: entry.HomeCredential}, map[string]any{"shared_signals_verified": name, "issuer": t.Issuer})
		}
		for _, e := range t.Events {
			tx.Announce("", entry.Notice{Connector: name, Kind: e.Kind, Source: "the shared signal " + e.Type + " from " + t.Issuer})
		}
		return nil
	})
}
