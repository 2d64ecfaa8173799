package workspace

import (
	"slices"

	"github.com/dustin/go-humanize"
)

// finding is a change of the agent's that is yet to be judged.
type finding struct {
	Change
	node *node
}

// recordFound judges the changes that the pass found, all together, and records them.
func (p *pass) recordFound() error {
	if len(p.found) == 0 {
		return nil
	}
	// A new folder is found twice, before and after what is in it.
	last := map[string]int{}
	guard := p.record.guard
	guard.found = map[string]Version{}
	defer func() { guard.found = nil }()
	for i, f := range p.found {
		last[f.Path] = i
		guard.found[f.Path] = f.After
	}
	p.refreshGuard()
	var removals, rest []finding
	for i, f := range p.found {
		switch {
		case last[f.Path] != i || !f.node.differs:
		case f.After.Type == None || f.Before.Type == Folder && f.After.Type != Folder:
			removals = append(removals, f)
		default:
			rest = append(rest, f)
		}
	}
	// A folder's removal depends on what is in it, and what is made in a folder on the folder.
	slices.Reverse(rest)
	for _, f := range append(removals, rest...) {
		if err := p.record.offer(p.judge(f)); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) judge(f finding) Change {
	if f.Why.Code == OverLimit {
		return f.Change
	}
	why := p.whyHeld(f.Path, f.Before, f.After)
	switch {
	case why.Code != "" && (f.State == Ready || why.Code != Asked && why.Code != OutsideOnly):
		return f.held(why)
	case f.State == Held:
		return f.Change
	case p.outgrows(f.Change):
		limit := humanize.IBytes(uint64(p.options.MaxGrowth))
		return f.held(Reason{OverDisk, "would take what this run adds to the folder past the `disk` total of " + limit})
	}
	above := p.record.entries[parentOf(f.Path)]
	if f.After.Type != None && above.stopped() && above.Open.expected().Type != Folder {
		return f.held(heldWith(*above.Open))
	}
	if f.Before.Type != Folder || f.After.Type == Folder {
		return f.Change
	}
	for name := range f.node.Children {
		if p.record.entries[join(f.Path, name)].stopped() {
			return f.held(notEmpty)
		}
	}
	return f.Change
}

// outgrows reports whether a ready change passes MaxGrowth. The sandbox cannot see to that: a thousand hard links cost it one file.
func (p *pass) outgrows(c Change) bool {
	others := p.record.growth - p.record.entries[c.Path].Open.growthIf(Ready)
	return c.growthIf(Ready) > 0 && others+c.growthIf(Ready) > p.options.MaxGrowth
}

// stopped reports whether the copy has a change here that waits for a person, or that one has declined.
func (e entry) stopped() bool {
	return e.InCopy && e.Open.State != Ready
}
