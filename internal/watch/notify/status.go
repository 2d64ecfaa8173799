package notify

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"behest/internal/load/config"
	"behest/internal/load/syntax"
	"behest/internal/panics"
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
	all := []Status{}
	for _, r := range n.parts.Config().Notify {
		status, err := n.storedStatus(r)
		if err != nil {
			return nil, err
		}
		if err := n.check(ctx, r); err != nil {
			status.Problem = err.Error()
		}
		all = append(all, status)
	}
	return all, nil
}

func (n *Notifier) storedStatus(r *config.Receiver) (Status, error) {
	const query = `SELECT problem, dropped, (SELECT count(*) FROM outbox WHERE receiver = $1 AND tries > 0),
		(SELECT count(*) FROM outbox WHERE receiver = $1 AND due <= $2 AND tries = 0) FROM receivers WHERE id = $1`
	now := n.parts.Ledger.Now()
	var lastProblem string
	var dropped int64
	var failing, untried int
	if _, err := store.One(n.parts.Outbox, query, []any{r.ID, store.Micros(now)}, &lastProblem, &dropped, &failing, &untried); err != nil {
		return Status{}, err
	}
	status := Status{Name: r.Name, Kind: r.Kind, On: r.On, Backlog: failing + untried}
	if failing > 0 {
		status.Problem = lastProblem
	}
	if at := time.UnixMicro(dropped).UTC(); now.Sub(at) < rememberDropped {
		status.DroppedAt = at
	}
	return status, nil
}

// check says why no message to a receiver could be made, as when its credential is not set.
func (n *Notifier) check(ctx context.Context, r *config.Receiver) error {
	if r.Kind == config.Command {
		_, err := n.command(ctx, r)
		return err
	}
	_, err := n.request(ctx, r, &Event{})
	return err
}

// TestResult is what came of a test message.
type TestResult struct {
	Name  string `json:"name"`
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

// Try sends a test to the named receiver, or given no name to all. It goes once, and past the outbox.
func (n *Notifier) Try(ctx context.Context, name string) ([]TestResult, error) {
	cfg := n.parts.Config()
	chosen, err := choose(cfg.Notify, name)
	if err != nil {
		return nil, err
	}
	results := make([]TestResult, len(chosen))
	var sending sync.WaitGroup
	for i, r := range chosen {
		sending.Go(func() {
			defer panics.Recover(func(err error) { results[i] = TestResult{Name: r.Name, Error: n.parts.Scrub(err.Error())} })
			event := &Event{ID: eventID(rand.Text()), Type: Test, Timestamp: n.parts.Ledger.Now()}
			err := n.send(ctx, r, n.finish(event, cfg))
			results[i] = TestResult{Name: r.Name, OK: err == nil}
			if err != nil {
				results[i].Error = n.parts.Scrub(explain(err))
			}
		})
	}
	sending.Wait()
	return results, nil
}

// choose gives the receiver of a name, or given no name all.
func choose(receivers []*config.Receiver, name string) ([]*config.Receiver, error) {
	if len(receivers) == 0 {
		return nil, problem.Usage.Errorf(`behest.yaml names no receiver; add one, as in notify: [{webhook: "https://chat.example/hook"}]`)
	}
	if name == "" {
		return receivers, nil
	}
	var names []string
	for _, r := range receivers {
		if r.Name == name {
			return []*config.Receiver{r}, nil
		}
		names = append(names, r.Name)
	}
	return nil, problem.NotFound.Errorf("there is no receiver %q; %s", name, syntax.Suggest(name, names))
}

// explain adds to an error what the receiver said.
func explain(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok && strings.TrimSpace(refused.said) != "" {
		return refused.how + ": " + strings.ToValidUTF8(strings.TrimSpace(refused.said), "")
	}
	return err.Error()
}
