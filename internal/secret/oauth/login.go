package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"time"

	"behest/internal/panics"
	"behest/internal/problem"
)

// Patience is how long a person has to log in.
const Patience = 10 * time.Minute

// attempt is a login that waits for the browser to come back.
type attempt struct {
	state  string
	back   chan url.Values
	cancel context.CancelFunc
	// Login and err are set before done is closed.
	done  chan struct{}
	login login
	err   error
}

// Begin finds the upstream's authorization server, and gives the URL that a person
// must open. Their browser is then sent to redirect. It replaces any login under way.
func (k *Keeper) Begin(ctx context.Context, u Upstream, redirect string) (string, error) {
	to, err := url.Parse(redirect)
	if err != nil || to.Scheme != "http" || !loopback(to) {
		return "", problem.Usage.Errorf("the redirect must be an http address on loopback")
	}
	if u.Unattended {
		return "", problem.Usage.Errorf("%s takes no login, since it uses its client's own credentials", u.Name)
	}
	life, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
	a := &attempt{back: make(chan url.Values, 1), cancel: cancel, done: make(chan struct{})}
	visit := make(chan *url.URL, 1)
	go func() {
		defer close(a.done)
		defer cancel()
		defer panics.Into(&a.err)
		a.login, a.err = k.authorize(life, u, redirect, func(page *url.URL) (url.Values, error) {
			visit <- page
			select {
			case query := <-a.back:
				return query, nil
			case <-life.Done():
				return nil, errors.New("it took too long")
			}
		})
	}()
	select {
	case <-a.done:
		return "", problem.Unavailable.Errorf("no login to %s can begin: %w", u.Name, a.err)
	case <-ctx.Done():
		cancel()
		return "", ctx.Err()
	case page := <-visit:
		a.state = page.Query().Get("state")
		k.mu.Lock()
		defer k.mu.Unlock()
		if earlier := k.attempts[u.Name]; earlier != nil {
			earlier.cancel()
		}
		k.attempts[u.Name] = a
		return page.String(), nil
	}
}

// Finish takes the address that the browser was sent to, and stores the login. An address
// that belongs to no login under way is an error of [problem.Usage], and spoils nothing.
// Replacing a live login is a reset of its credential, unless the person calls it a rotation.
func (k *Keeper) Finish(ctx context.Context, by, name, address string, rotation bool) error {
	var query url.Values
	if to, err := url.Parse(address); err == nil {
		query = to.Query()
	}
	k.mu.Lock()
	a := k.attempts[name]
	ours := a != nil && a.state == query.Get("state")
	if ours {
		delete(k.attempts, name)
	}
	k.mu.Unlock()
	if !ours {
		return problem.Usage.Errorf("that address does not answer the latest `behest login %s`", name)
	}
	a.back <- query
	<-a.done
	if a.err != nil {
		return problem.Unavailable.Errorf("the login to %s failed: %w", name, a.err)
	}
	ctx = context.WithoutCancel(ctx)
	a.login.ID = rand.Text()
	return k.hold(ctx, name, func(earlier login) error {
		reset := ""
		if earlier.Terms == a.login.Terms && !rotation {
			reset = "a new login replaced a live one"
		}
		return k.store.SetLogin(ctx, a.login.change(by, name, reset))
	})
}

// refusal is the error in an authorization response, if it has one.
func refusal(query url.Values) error {
	if query.Get("code") != "" && !query.Has("error") {
		return nil
	}
	code := cmp.Or(query.Get("error"), "no code")
	if why := query.Get("error_description"); why != "" {
		return fmt.Errorf("the browser came back with %.100q (%.300q)%s", code, why, hintFor(code))
	}
	return fmt.Errorf("the browser came back with %.100q%s", code, hintFor(code))
}
