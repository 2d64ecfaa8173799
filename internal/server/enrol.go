package server

import (
	"context"
	"os"
	"os/user"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/problem"
	"behest/internal/server/home"
	"behest/internal/store"
)

// enrol makes whoever first starts the server its owner, or replaces a lost token.
func (s *Server) enrol(ctx context.Context) error {
	everyone, err := s.people.List()
	if err != nil {
		return err
	}
	token := people.NewToken()
	if name := s.options.NewToken; name != "" {
		if _, err := s.people.Change(ctx, "", people.Person{Name: name}, token); err != nil {
			return err
		}
		return s.options.Home.Write(home.Token, token)
	}
	if len(everyone) > 0 {
		return nil
	}
	if exists(s.options.Home.Path(home.PublicKey)) {
		// Only a start that has enrolled someone writes that file.
		return lostDatabase(s.options.Home, store.Found{Name: s.store.String(), Lack: "holds no people"}, s.store.Shared())
	}
	first := people.Person{Name: "operator", Role: decision.Owner}
	if u, err := user.Current(); err == nil && people.ValidName.MatchString(u.Username) {
		first.Name = u.Username
	}
	if err := s.options.Home.Write(home.Token, token); err != nil {
		return err
	}
	if err = s.people.Add(ctx, first.Name, first, token); problem.Of(err) == problem.Conflict {
		return os.Remove(s.options.Home.Path(home.Token)) // Another node was first, and has the token.
	}
	return err
}
