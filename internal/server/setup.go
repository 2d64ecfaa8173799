package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"

	"behest/internal/home"
	"behest/internal/kernel/decision"
	"behest/internal/keys"
	"behest/internal/people"
)

const defaultListen = "127.0.0.1:7420"

// masterKey makes a key only for a home that has no database to lose.
func masterKey(h home.Home) (keys.Key, error) {
	key, err := keys.Load(h.Path(home.MasterKey))
	if !errors.Is(err, os.ErrNotExist) {
		return key, err
	}
	if _, err := os.Stat(h.Path(home.Database)); err == nil {
		return key, fmt.Errorf("%s is missing, and the database cannot be read without it; restore it from a backup", h.Path(home.MasterKey))
	}
	key = keys.New()
	return key, h.Write(home.MasterKey, key.Text())
}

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
	first := people.Person{Name: "operator", Role: decision.Owner}
	if u, err := user.Current(); err == nil && people.ValidName.MatchString(u.Username) {
		first.Name = u.Username
	}
	if err := s.options.Home.Write(home.Token, token); err != nil {
		return err
	}
	return s.people.Add(ctx, first.Name, first, token)
}

// listen takes the configured address or none. Where that leaves the port open it prefers
// the last one, which agents have been given.
func listen(configured, lastURL string) (l net.Listener, url string, err error) {
	choices := []string{defaultListen, "127.0.0.1:0"}
	if configured != "" {
		choices = []string{configured}
	}
	if last := strings.TrimPrefix(lastURL, "http://"); choices[len(choices)-1] == "127.0.0.1:0" && strings.HasPrefix(last, "127.0.0.1:") {
		choices = append([]string{last}, choices...)
	}
	for _, address := range choices {
		if l, err = net.Listen("tcp", address); err == nil {
			at := *l.Addr().(*net.TCPAddr)
			if at.IP.IsUnspecified() {
				at.IP = net.IPv4(127, 0, 0, 1)
			}
			return l, "http://" + at.String(), nil
		}
	}
	return nil, "", fmt.Errorf("%w; choose another address with `listen` in %s", err, home.Config)
}
