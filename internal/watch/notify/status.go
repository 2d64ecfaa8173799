package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/store"
)

// rememberDropped is how long a message that was given up is reported.
const rememberDropped = 7 * 24 * time.Hour

// Status is how a receiver is doing.
type Status struct {
	Name string   `json:"name"`
	Kind string   `json:"kind" enum:"webhook,slack,command"`
	On   []string `json:"on"`
	// Backlog leaves out reminders and warnings whose time has not come.
	Backlog   int       `json:"backlog" doc:"The messages that are due, or are to be tried again."`
	Problem   string    `json:"problem,omitempty" doc:"Why nothing can be sent, or why a message that is still owed failed."`
	DroppedAt time.Time `json:"dropped_at,omitzero" doc:"When a message was last given up, if that was within a week."`
}

// Statuses reports on each receiver, and sends nothing.
func (n *Notifier) Statuses(ctx context.Context) ([]Status, error) {
	all, now := []Status{}, n.Ledger.Now()
	for _, r := range n.Config().Notify {
		s := Status{Name: r.Name, Kind: r.Kind, On: r.On}
		var failing int
		var dropped int64
		_, err := store.One(n.Store, `SELECT problem, dropped, (SELECT count(*) FROM outbox WHERE receiver = $1 AND tries > 0),
			(SELECT count(*) FROM outbox WHERE receiver = $1 AND due <= $2 AND tries = 0) FROM receivers WHERE id = $1`,
			[]any{r.ID, store.Micros(now)}, &s.Problem, &dropped, &failing, &s.Backlog)
		if err != nil {
			return nil, err
		}
		if s.Backlog += failing; failing == 0 {
			s.Problem = ""
		}
		if at := time.UnixMicro(dropped).UTC(); now.Sub(at) < rememberDropped {
			s.DroppedAt = at
		}
		if r.Kind == load.Command {
			_, err = n.command(ctx, r)
		} else {
			_, err = n.request(ctx, r, &Event{})
		}
		if err != nil {
			s.Problem = err.Error()
		}
		all = append(all, s)
	}
	return all, nil
}

// TestResult is what came of a test message.
type TestResult struct {
	Name  string `json:"name"`
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

// Try sends a test to the named receiver, or given no name to all. It goes once, and past the outbox.
func (n *Notifier) Try(ctx context.Context, name string) ([]TestResult, error) {
	config := n.Config()
	var names []string
	for _, r := range config.Notify {
		names = append(names, r.Name)
	}
	if names == nil {
		return nil, problem.Usage.Errorf(`behest.yaml names no receiver; add one, as in notify: [{webhook: "https://chat.example/hook"}]`)
	} else if !slices.Contains(names, cmp.Or(name, names[0])) {
		return nil, problem.NotFound.Errorf("there is no receiver %q; %s", name, load.Suggest(name, names))
	}
	chosen := slices.DeleteFunc(slices.Clone(config.Notify), func(r *load.Receiver) bool { return name != "" && r.Name != name })
	trials := make([]TestResult, len(chosen))
	var sending sync.WaitGroup
	for i, r := range chosen {
		sending.Go(func() {
			err := n.send(ctx, r, n.finish(&Event{ID: eventID(rand.Text()), Type: Test, Timestamp: n.Ledger.Now()}, config))
			if trials[i] = (TestResult{Name: r.Name, OK: err == nil}); err != nil {
				trials[i].Error = n.Scrub(explain(err))
			}
		})
	}
	sending.Wait()
	return trials, nil
}

func explain(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok && strings.TrimSpace(refused.said) != "" {
		return refused.how + ": " + strings.ToValidUTF8(strings.TrimSpace(refused.said), "")
	}
	return err.Error()
}
