package server

import (
	"fmt"
	"net/http"

	"behest/internal/door/signals"
	"behest/internal/load"
	"behest/internal/server/connectors"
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
	return signals.NewReceiver(s.ledger, s.streamOf)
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
