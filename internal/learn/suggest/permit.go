package suggest

import (
	"slices"
	"strings"

	"behest/internal/audit/replay"
	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Permit writes one permit for some approved calls of one operation, as an item of their task's permits.
func Permit(source replay.Source, effects []string) (string, error) {
	var runs []string
	for _, id := range effects {
		runs = append(runs, entry.RunID(entry.TreeOf(id)))
	}
	seen, err := observe(source, slices.Compact(slices.Sorted(slices.Values(runs))))
	if err != nil {
		return "", err
	}
	d, err := newDraft(seen, seen.task.Dir)
	if err != nil {
		return "", err
	}
	g := &group{was: -1}
	for _, id := range effects {
		if seen.calls[id] == nil {
			return "", problem.NotFound.Errorf("there is no call %q", id)
		}
		g.calls = append(g.calls, seen.calls[id])
	}
	op := g.calls[0].op
	permit := mapping("op", text(op.Name), "why", text("A person approved these"))
	if op.Price == nil {
		set(permit, "args", d.arguments(g.calls, prior{}, general))
	}
	set(permit, "times", literal(value.Int(g.times()).Number()))
	var out strings.Builder
	block(&out, "-", "", permit, "")
	return out.String(), nil
}
