// Package suggest writes the narrowest readable task that allows what some runs were allowed or
// approved to do, and nothing that they were refused. It proves each draft by replay. Start at [Task].
package suggest

import (
	"context"
	"fmt"
	"slices"

	"behest/internal/audit/replay"
	"behest/internal/kernel/decision"
	"behest/internal/load/source"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Suggestion is a task file.
type Suggestion struct {
	Task string `json:"task" doc:"Its text, in YAML."`
	// File is the task that it was made from.
	File    string   `json:"file" doc:"The task that it would replace. Its relative paths start in that folder."`
	Runs    []string `json:"runs"`
	Allowed int      `json:"allowed" doc:"The calls that the runs made."`
	Refused int      `json:"refused" doc:"The calls that they tried, and were denied or never approved."`
	Notes   []string `json:"notes" doc:"Each call that its replay does not decide as it should."`
}

// level is how closely an operation's permits hold to the calls that were seen.
type level int

const (
	// general has ranges, folders, hosts and `from`.
	general level = iota
	// unsourced has no `from` but those that the task had.
	unsourced
	// listed names each argument's values.
	listed
	// pinned has a permit for each distinct call.
	pinned
)

// Task suggests one for some runs. Dir is where it is likely to be saved.
// An agent's task gets absolute paths, unless that is the folder of the runs' own task.
func Task(ctx context.Context, src replay.Source, runs []string, dir string) (*Suggestion, error) {
	seen, err := observe(src, runs)
	if err != nil {
		return nil, err
	}
	if seen.mixed != nil {
		return nil, seen.mixed
	}
	d, err := newDraft(seen, dir)
	if err != nil {
		return nil, err
	}
	try := func(counted bool) (text string, wrong []replay.Difference, err error) {
		text = d.write(counted)
		file := &source.File{Path: seen.task.File, Text: []byte(text), Others: seen.task.Files}
		report, err := replay.Runs(ctx, src, replay.Query{Runs: seen.runs, Change: replay.Change{Task: file, OnItsOwn: true}})
		if err != nil {
			return "", nil, fmt.Errorf("no one task fits these runs: %w", problem.Conflict.Errorf("%s", err.Error()))
		}
		return text, report.Differences, nil
	}
	for {
		// A call that is kept out only by a count would get in by coming first, so a draft is also tried with none.
		_, loose, err := try(false)
		if err != nil {
			return nil, err
		}
		text, wrong, err := try(true)
		if err != nil {
			return nil, err
		}
		if !d.tighten(slices.Concat(loose, wrong)) {
			return seen.suggestion(text, wrong)
		}
	}
}

// tighten moves each operation that a draft got wrong on to its next level, and reports whether any could move.
func (d *draft) tighten(differences []replay.Difference) (moved bool) {
	ops := map[string]bool{}
	for _, wrong := range differences {
		c := d.calls[wrong.Effect]
		if c == nil || wrong.Kind != replay.OfDecision {
			continue
		}
		admitted := !c.sent && wrong.Replayed == string(decision.Allow) && !d.made[c.fingerprint()]
		// No permit lifts a rule, a role or a capability.
		shutOut := c.sent && slices.ContainsFunc(wrong.Codes, func(code decision.Code) bool {
			return code == decision.CodeOutsideGrant || code == decision.CodeSpent || code == decision.CodeOverBudget || code == decision.CodeError
		})
		if (admitted || shutOut) && !ops[wrong.Op] && d.levels[wrong.Op] < pinned {
			d.levels[wrong.Op]++
			ops[wrong.Op] = true
			moved = true
		}
	}
	return moved
}

func (o *observed) suggestion(text string, differences []replay.Difference) (*Suggestion, error) {
	s := &Suggestion{Task: text, File: o.task.File, Runs: o.runs, Notes: []string{}}
	noted := map[string]bool{}
	note := func(key, format string, args ...any) {
		if !noted[key] {
			noted[key] = true
			s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
		}
	}
	for _, wrong := range differences {
		switch c := o.calls[wrong.Effect]; {
		case wrong.Kind != replay.OfDecision && o.sources[entry.TreeOf(wrong.Run)] != o.task.Source:
			return nil, problem.Conflict.Errorf("%s had other steps than %s; give runs of one workflow", wrong.Run, o.runs[len(o.runs)-1])
		case wrong.Kind != replay.OfDecision:
			note(wrong.Run, "%s does not replay from entry %d: %s", wrong.Run, wrong.Entry, wrong.Detail)
		case c == nil:
		case c.sent && wrong.Replayed != string(decision.Allow):
			note(wrong.Effect, "%s (%s) was made, and would now not be allowed: %s", wrong.Effect, wrong.Op, wrong.Detail)
		case !c.sent && wrong.Replayed == string(decision.Allow):
			note(wrong.Effect, "%s (%s) was refused and would be allowed, since the very same call was also made", wrong.Effect, wrong.Op)
		}
	}
	for _, c := range o.order {
		if c.hop {
			continue
		}
		if !c.sent {
			s.Refused++
			continue
		}
		s.Allowed++
		for _, reason := range c.waived {
			if reason.Code == decision.CodeAskRule {
				note(reason.Name, "rule %s still asks a person about %s, which no permit can lift", reason.Name, c.op.Name)
			}
		}
	}
	return s, nil
}
