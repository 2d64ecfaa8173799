package server

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/problem"
	"behest/internal/server/home"
	"behest/internal/server/storage"
	"behest/internal/store"
)

// enrol makes whoever first starts the server its owner, or replaces a lost token.
func (s *Server) enrol(ctx context.Context) error {
	h := s.options.Home
	if name := s.options.NewToken; name != "" {
		token := people.NewToken()
		if _, err := s.people.Change(ctx, "", people.Person{Name: name}, token); err != nil {
			return err
		}
		return h.Write(home.Token, token)
	}
	// The list includes those whose rows were deleted, so an emptied table is no first start.
	everyone, err := s.people.Accounts()
	if err != nil {
		return err
	}
	for _, account := range everyone {
		if account.Problem != "" {
			slog.Error(account.Problem)
		}
	}
	if slices.ContainsFunc(everyone, func(a people.Account) bool { return !a.Deleted() }) {
		return nil
	}
	if len(everyone) > 0 {
		return fmt.Errorf("%s holds no people, since their rows were deleted outside Behest; "+
			"`behest serve --new-token NAME` brings one back from the home's log", s.store)
	}
	if storage.Has(h, home.PublicKey) {
		// Only a start that has enrolled someone writes that file.
		return storage.LostDatabase(h, store.Found{Name: s.store.String(), Lack: "holds no people"}, s.store.Shared())
	}
	return s.addFirstOwner(ctx)
}

func (s *Server) addFirstOwner(ctx context.Context) error {
	h := s.options.Home
	first := people.Person{Name: "operator", Role: decision.Owner}
	if u, err := user.Current(); err == nil && people.ValidName.MatchString(u.Username) {
		first.Name = u.Username
	}
	token := people.NewToken()
	if err := h.Write(home.Token, token); err != nil {
		return err
	}
	err := s.people.Add(ctx, first.Name, first, token)
	if problem.Of(err) == problem.Conflict {
		return os.Remove(h.Path(home.Token)) // Another node was first, and has the token.
	}
	return err
}
