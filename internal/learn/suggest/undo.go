package suggest

import (
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/record/act"
)

// keptAsWritten gives the places of the task's permits that are kept as written though no run used them: those for
// what a compensation calls. Runs that went well never undo anything, and the one that fails must be able to.
// So are those that guard another.
func (d *draft) keptAsWritten() (places []int) {
	var ops []string
	if d.task.Workflow != nil {
		ops = undoing(d.task.Workflow, d.task.Workflow.Root)
	}
	for i, p := range d.task.Grant.Permits {
		seen := func(c *call) bool { return c.permit == p.Name || !c.sent && slices.Contains(p.Ops, c.op.Name) }
		compensates := slices.ContainsFunc(p.Ops, func(op string) bool { return slices.Contains(ops, op) })
		if d.guards(p) || compensates && !slices.ContainsFunc(d.order, seen) {
			places = append(places, i)
		}
	}
	return places
}

// guards reports whether a permit asks about calls that no run tried, and which another permit could allow without it.
func (d *draft) guards(p *grant.Permit) bool {
	sentUnder := func(c *call) bool { return c.sent && slices.Contains(p.Ops, c.op.Name) }
	return p.Ask && !d.held[p.Name] && slices.ContainsFunc(d.order, sentUnder)
}

// undoing lists the operations that the `call` compensations of a step, or of those in it, make.
func undoing(w *act.Workflow, s *act.Step) (ops []string) {
	if s == nil {
		return nil
	}
	if s.Compensate != nil {
		if contract := w.Contract(s.Compensate); contract != nil && contract.Call != nil {
			ops = append(ops, contract.Call.Op)
		}
	}
	for _, inner := range append([]*act.Step{s.Body}, s.Steps...) {
		ops = append(ops, undoing(w, inner)...)
	}
	return ops
}
