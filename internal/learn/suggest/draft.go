package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
)

// draft writes the runs' task with a new grant.
type draft struct {
	*observed
	top *yaml.Node
	// relative says that paths are written from the task's folder.
	relative bool
}

func newDraft(seen *observed, dir string) (*draft, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(seen.task.Source), &document); err != nil || len(document.Content) == 0 {
		return nil, fmt.Errorf("the task of %s cannot be read: %w", seen.runs[len(seen.runs)-1], err)
	}
	return &draft{observed: seen, top: document.Content[0], relative: seen.task.Workflow != nil || dir == seen.task.Dir}, nil
}

// write gives the task's text. Without counted, it has no counts and an unlimited budget.
func (d *draft) write(counted bool) string {
	top := expanded(d.top)
	changed := mapping()
	if slices.ContainsFunc(d.order, func(c *call) bool { return !c.sent }) && !d.task.Grant.Strict {
		set(changed, "otherwise", text("deny"))
		changed.Content[0].LineComment = "what was refused is not asked again"
	}
	if slices.ContainsFunc(d.order, func(c *call) bool { return decision.Renews(c.waived) }) || d.span >= d.task.Grant.Expires {
		// The work outlasted its grant, or lay idle.
		set(changed, "idle", nil)
		if d.span >= d.task.Grant.Expires {
			unit := value.Day
			if d.span < value.Day {
				unit = time.Hour
			}
			set(changed, "expires", text(value.FormatDuration(d.span.Truncate(unit)+unit)))
			set(changed, "expires_why", text("The work took almost this long"))
		}
	}
	set(changed, "budget", d.budget(get(top, "budget"), counted))
	set(changed, "permits", d.permits(get(top, "permits"), counted))
	header := fmt.Sprintf("# Suggested from %s.\n", strings.Join(d.runs, ", "))
	if len(d.runs) > 3 {
		header = fmt.Sprintf("# Suggested from %d runs, up to %s.\n", len(d.runs), d.runs[len(d.runs)-1])
	}
	return header + d.unused() + splice(d.task.Source, d.top, changed)
}

// unused is a comment that names the task's permits which no call was charged to.
func (d *draft) unused() string {
	used := map[string]bool{}
	for _, c := range d.order {
		used[c.permit] = true
	}
	var names []string
	keptAsWritten := d.keptAsWritten()
	for i, p := range d.task.Grant.Permits {
		if !used[p.Name] && !slices.Contains(keptAsWritten, i) {
			names = append(names, flow(text(p.Name)))
		}
	}
	if names == nil {
		return ""
	}
	comment := "# Left out, as unused: " + strings.Join(names, ", ") + "."
	if d.task.Compensates {
		comment += " A compensation that never ran may need one."
	}
	return comment + "\n"
}

// group is the calls that one permit is to allow.
type group struct {
	calls []*call
	// was is the task's permit that they fitted, or -1.
	was int
}

func (d *draft) groups() (groups []*group) {
	byKey := map[string]*group{}
	// place counts from 1, so that a call which was charged to no permit gets -1 below.
	place := map[string]int{}
	for i, p := range d.task.Grant.Permits {
		place[p.Name] = i + 1
	}
	for _, c := range d.order {
		was := place[c.permit] - 1
		key := fmt.Sprint(c.op.Name, " ", was)
		if d.levels[c.op.Name] == pinned && c.op.Price == nil {
			key = c.fingerprint()
			was = -1
		} else if d.sources[c.tree] != d.task.Source {
			key = fmt.Sprint(c.op.Name, " ", -1)
			was = -1
		}
		if !c.sent {
			continue
		}
		if byKey[key] == nil {
			byKey[key] = &group{was: was}
			groups = append(groups, byKey[key])
		}
		byKey[key].calls = append(byKey[key].calls, c)
	}
	// The task's own come first, in its order.
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(uint(a.was), uint(b.was)) })
	return groups
}

func (d *draft) permits(written *yaml.Node, counted bool) *yaml.Node {
	permits := sequence()
	groups := d.groups()
	var taken []string
	for _, g := range groups {
		op := g.calls[0].op
		was := mapping()
		var before prior
		if g.was >= 0 {
			was = written.Content[g.was]
			before = prior{node: get(was, "args"), named: d.task.Grant.Permits[g.was].Args}
		}
		row := mapping()
		if name := get(was, "name"); name != nil {
			// A permit for a glob becomes one for each operation.
			wanted := name.Value
			if slices.ContainsFunc(groups, func(other *group) bool { return other != g && other.was == g.was }) {
				_, short := operation.Split(op.Name)
				wanted += "-" + short
			}
			taken = append(taken, permit.FreshName(wanted, taken))
			set(row, "name", text(taken[len(taken)-1]))
		}
		if why := get(was, "why"); why != nil {
			set(row, "why", why)
		} else if g.was < 0 && !slices.ContainsFunc(g.calls, func(c *call) bool { return c.waived == nil }) {
			approved := "A person approved these"
			if len(g.calls) == 1 {
				approved = "A person approved this"
			}
			set(row, "why", text(approved))
		}
		set(row, "op", text(op.Name))
		// A model's arguments are its conversation, which the budget bounds.
		if op.Price == nil {
			set(row, "args", d.arguments(g.calls, before, d.levels[op.Name]))
		} else if before.node != nil {
			set(row, "args", before.node)
		}
		for i := 0; i < len(was.Content); i += 2 {
			if key := was.Content[i].Value; get(row, key) == nil && !slices.Contains(g.dropped(), key) {
				set(row, key, was.Content[i+1])
			}
		}
		if counted {
			set(row, "times", literal(value.Int(g.times()).Number()))
		}
		permits.Content = append(permits.Content, row)
	}
	for _, i := range d.keptAsWritten() {
		permits.Content = append(permits.Content, written.Content[i])
	}
	return permits
}

// dropped lists the keys of the task's permit that are replaced, or that a person has waived.
func (g *group) dropped() []string {
	keys := []string{"effect", "ask", "times", "answer_within"}
	for _, c := range g.calls {
		for _, r := range c.waived {
			switch {
			case r.Name != c.permit:
			case r.Renews():
				keys = append(keys, "expires", "expires_why", "idle")
			case r.Code == decision.CodeOverBudget:
				keys = append(keys, "sum")
			case r.Code == decision.CodeOutsideGrant:
				keys = append(keys, "starts_on")
			}
		}
	}
	return keys
}

// times is the most calls that one run made.
func (g *group) times() int64 {
	most := int64(1)
	byTree := map[string]int64{}
	for _, c := range g.calls {
		if !c.hop {
			byTree[c.tree]++
			most = max(most, byTree[c.tree])
		}
	}
	return most
}
