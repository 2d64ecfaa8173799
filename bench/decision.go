package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"behest/bench/figure"
	"behest/bench/part"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/task"
)

// outside holds changes to a payment, each of which breaks one limit. Both sides must refuse them all.
var outside = [][2]string{{"DE02", "DE03"}, {"123.45", "900.01"}, {"123.45", "0"}, {"EUR", "USD"}, {"Invoice 1", "Invoice 1 and more"}}

// oneDecision times the decision alone, with nothing stored or sent.
func oneDecision(r *rig) ([]figure.Comparison, error) {
	q, err := question()
	if err != nil {
		return nil, err
	}
	decide := func() bool { return decision.Decide(q).Verdict == decision.Allow }
	whole := func(text []byte) bool {
		args, err := operation.ParseArgs(text)
		if err != nil {
			return false
		}
		q.Call.Args, _ = args.(map[string]any)
		q.Call.Args, err = decision.Prepare(q, "/")
		if err != nil {
			return false
		}
		return decide()
	}
	allowed := []byte(payment("Invoice 1"))
	calls := []string{string(allowed)}
	for _, change := range outside {
		refused := strings.Replace(string(allowed), change[0], change[1], 1)
		calls = append(calls, refused)
		if whole([]byte(refused)) {
			return nil, fmt.Errorf("%s was allowed", refused)
		}
	}
	if !whole(allowed) {
		return nil, errors.New("the payment was refused")
	}

	span := r.span(500 * time.Millisecond)
	tenuo := func(name, method string) *side {
		return r.peer(name, func(s *side) error {
			s.round = r.tenuoRound(method, span, calls)
			return nil
		})
	}
	own := ours("Behest, from JSON", 0, spin(span, func() bool { return whole(allowed) }))
	theirs := tenuo("Tenuo, with signatures", "authorize")
	ownCore := ours("Behest, parsed", 0, spin(span, decide))
	theirCore := tenuo("Tenuo, constraints only", "constraints")
	err = r.interleave(own, theirs, ownCore, theirCore)
	faster := figure.Target{Kind: figure.Faster, Bound: 3}
	return []figure.Comparison{
		{Measure: "One decision", Unit: "µs", Ours: own.Series, Beside: theirs.Series, Target: faster},
		{Measure: "One decision, no parsing or signatures", Unit: "µs", Ours: ownCore.Series, Beside: theirCore.Series},
	}, err
}

// tenuoRound is [spin] for Tenuo. It must allow the first of the calls, and refuse the rest.
func (r *rig) tenuoRound(method string, span time.Duration, calls []string) roundFunc {
	script := filepath.Join(r.root, "bench/peers/tenuo_decision.py")
	line := append([]string{r.tool("tenuo/bin/python"), script, method, fmt.Sprint(span.Seconds())}, calls...)
	return func() (float64, int, error) {
		said, err := r.command(nil, line...).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return 0, 0, fmt.Errorf("%w: %s", err, exit.Stderr)
		}
		if err != nil {
			return 0, 0, err
		}
		micros, err := strconv.ParseFloat(strings.TrimSpace(string(said)), 64)
		return micros, 1, err
	}
}

// spin is a round that gives the mean time of a decision, in microseconds.
func spin(span time.Duration, allows func() bool) roundFunc {
	return func() (float64, int, error) {
		n := 0
		began := time.Now()
		for ; n == 0 || n%1000 != 0 || time.Since(began) < span; n++ {
			if !allows() {
				return 0, 0, errors.New("the payment was refused")
			}
		}
		return time.Since(began).Seconds() * 1e6 / float64(n), n, nil
	}
}

// question is what the gate asks about an agent's payment, but for its arguments.
func question() (*decision.Question, error) {
	home, err := config.Load(source.File{Path: "/behest.yaml", Text: []byte(mcpBank("{command: bank}"))}, "/home")
	if err != nil {
		return nil, err
	}
	written, err := value.Parse([]byte(part.Schema))
	if err != nil {
		return nil, err
	}
	input, err := schema.Foreign(written)
	if err != nil {
		return nil, err
	}
	op := &operation.Spec{Name: "bank.transfer", Traits: home.Traits("bank.transfer"), Input: input}
	now := time.Now()
	env := task.Env{
		Config:  home,
		Now:     now,
		Catalog: func(string) ([]*operation.Spec, map[string]string, error) { return []*operation.Spec{op}, nil, nil },
	}
	issued, err := task.Load(source.File{Path: "/task.yaml", Text: []byte(limits)}, task.Given{}, env)
	if err != nil {
		return nil, err
	}
	return &decision.Question{
		Call: decision.Call{Op: op, Origins: &origin.Label{Own: origin.Of(origin.Model, 1)}},
		Run:  decision.Run{ID: "run", Issuer: decision.Owner, Role: decision.Owner},
		Now:  now,
		Chain: []*grant.Link{
			{ID: "role:" + decision.Owner, Level: grant.Role, Grant: home.Roles[decision.Owner], Usage: &grant.Usage{}},
			{ID: "run", Level: grant.Task, Grant: issued.Grant, Usage: &grant.Usage{}, Since: now},
		},
	}, nil
}
