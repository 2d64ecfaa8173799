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
	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/load"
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
		args, err := gate.ParseArgs(text)
		if q.Call.Args, _ = args.(map[string]any); err == nil {
			q.Call.Args, err = decision.Prepare(q, "/")
		}
		return err == nil && decide()
	}
	allowed := []byte(payment("Invoice 1"))
	calls := []string{string(allowed)}
	for _, change := range outside {
		refused := strings.Replace(string(allowed), change[0], change[1], 1)
		if calls = append(calls, refused); whole([]byte(refused)) {
			return nil, fmt.Errorf("%s was allowed", refused)
		}
	}
	if !whole(allowed) {
		return nil, errors.New("the payment was refused")
	}

	span := r.span(500 * time.Millisecond)
	tenuo := func(name, method string) *side {
		return r.peer(name, func(s *side) error {
			line := append([]string{r.tool("tenuo/bin/python"), filepath.Join(r.root, "bench/peers/tenuo_decision.py"), method, fmt.Sprint(span.Seconds())}, calls...)
			s.round = func() (float64, int, error) {
				said, err := r.command(nil, line...).Output()
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					err = fmt.Errorf("%w: %s", err, exit.Stderr)
				}
				if err != nil {
					return 0, 0, err
				}
				micros, err := strconv.ParseFloat(strings.TrimSpace(string(said)), 64)
				return micros, 1, err
			}
			return nil
		})
	}
	own, theirs := ours("Behest, from JSON", 0, spin(span, func() bool { return whole(allowed) })), tenuo("Tenuo, with signatures", "authorize")
	ownCore, theirCore := ours("Behest, parsed", 0, spin(span, decide)), tenuo("Tenuo, constraints only", "constraints")
	err = r.interleave(own, theirs, ownCore, theirCore)
	return []figure.Comparison{
		{Measure: "One decision", Unit: "µs", Ours: own.Series, Beside: theirs.Series, Target: figure.Target{Kind: figure.Faster, Bound: 3}},
		{Measure: "One decision, no parsing or signatures", Unit: "µs", Ours: ownCore.Series, Beside: theirCore.Series},
	}, err
}

// spin is a round that gives the mean time of a decision, in microseconds.
func spin(span time.Duration, allows func() bool) func() (float64, int, error) {
	return func() (float64, int, error) {
		n, began := 0, time.Now()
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
	config, err := load.Config(load.File{Path: "/behest.yaml", Text: []byte(mcpBank("{command: bank}"))}, "/home")
	if err != nil {
		return nil, err
	}
	op := &operation.Spec{Name: "bank.transfer", Traits: config.Connectors["bank"].Traits("transfer")}
	source, err := value.Parse([]byte(part.Schema))
	if err == nil {
		op.Input, err = schema.Foreign(source)
	}
	if err != nil {
		return nil, err
	}
	now := time.Now()
	issued, err := load.Task(load.File{Path: "/task.yaml", Text: []byte(limits)}, load.Given{}, load.Setting{Config: config, Now: now,
		Catalog: func(string) ([]*operation.Spec, map[string]string, error) { return []*operation.Spec{op}, nil, nil }})
	if err != nil {
		return nil, err
	}
	return &decision.Question{
		Call: decision.Call{Op: op, Origins: &origin.Label{Own: origin.Of(origin.Model, 1)}},
		Run:  decision.Run{ID: "run", Issuer: decision.Owner, Role: decision.Owner}, Now: now,
		Chain: []*grant.Link{
			{ID: "role:" + decision.Owner, Level: grant.Role, Grant: config.Roles[decision.Owner], Usage: &grant.Usage{}},
			{ID: "run", Level: grant.Task, Grant: issued.Grant, Usage: &grant.Usage{}, Since: now},
		},
	}, nil
}
