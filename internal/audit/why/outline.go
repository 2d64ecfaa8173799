package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Node is a line of an outline, with those below it. Its text is not escaped.
type Node struct {
	Text  string
	Below []*Node
}

// add puts a line below n, unless it is empty, and gives that line.
func (n *Node) add(text string, below ...string) *Node {
	line := &Node{Text: text}
	if text != "" {
		n.Below = append(n.Below, line)
	}
	for _, text := range below {
		line.add(text)
	}
	return line
}

// outliner shows each source in full only where it first comes up.
type outliner struct {
	*Explanation
	shown map[int64]bool
}

// Outline puts the explanation into words.
func (a *Explanation) Outline() *Node {
	o := outliner{Explanation: a, shown: map[int64]bool{}}
	top := &Node{Text: a.title()}
	if a.Erased {
		top.add(erasure, join(", ", with("step ", a.Step), a.Run))
	} else {
		o.asked(top)
	}
	for _, r := range a.Decisions {
		top.add(r.title(), r.facts()...)
	}
	if a.Capability != nil {
		top.add(a.Capability.title(), a.Capability.facts()...)
	}
	if len(a.Workflow) > 0 {
		runs := top.add("Runs, from its own up")
		for _, frame := range a.Workflow {
			runs.add(frame.words())
		}
	}
	top.add(a.Mandate.title(), append(a.Mandate.facts(), "issued at "+a.Mandate.IssuedAt.UTC().Format(time.RFC3339))...)
	events := top.add("What came of it")
	for _, e := range a.Events {
		events.add(e.words())
	}
	if a.Truncated {
		top.add(fmt.Sprintf("Some is left out for size; `behest log %s --json` has every entry.", a.Run))
	}
	return top
}

func (o outliner) asked(top *Node) {
	title := "Asked at " + o.At.UTC().Format(time.RFC3339) + " by " + o.asker()
	asker := top.add(title, with("to compensate the step ", o.Undoes), with("its claim, unchecked: ", o.Claim))
	if o.Act != nil {
		if o.AskedBy == ByAgent {
			asker = asker.add("of " + o.Act.title())
		}
		o.invocation(asker, o.Act)
	}
	switch {
	case o.Excerpt != nil:
		top.add(fmt.Sprintf("Its arguments had %d bytes, and only an excerpt was kept", o.Excerpt.Size), o.Excerpt.Text)
	case o.Args == nil:
		top.add("It was dropped before its arguments were recorded")
	case len(o.Args) == 0:
		top.add("With no arguments")
	default:
		o.data(top.add("With the arguments"), "", o.Args)
	}
}

func (o outliner) invocation(to *Node, in *Invocation) {
	to.add(with("written at ", in.Line))
	to.add(in.Model.words())
	if len(in.Admission) > 0 {
		admission := to.add("admission")
		for _, t := range in.Admission {
			admission.add(t.words())
		}
		admission.add(in.Refusal)
	}
	o.data(to, "input ", in.Input)
	o.origins(to, "its branch was decided by ", in.DecidedBy)
	for _, seq := range in.Read {
		o.source(to, "its model had read", seq)
	}
}

func (o outliner) data(to *Node, lead string, data []Datum) {
	for _, d := range data {
		line := to.add(lead + d.Name + " = " + d.Brief)
		o.origins(line, "from ", d.Origins)
		o.origins(line, "decided by ", d.DecidedBy)
	}
}

// origins gives one line to each entry, with all its classes.
func (o outliner) origins(to *Node, lead string, all []Origin) {
	for _, group := range byEntry(all) {
		o.source(to, lead+group.Class+",", group.Entry)
	}
}

// byEntry merges the origins that name one entry.
func byEntry(all []Origin) (merged []Origin) {
	for _, o := range all {
		if i := slices.IndexFunc(merged, func(m Origin) bool { return m.Entry == o.Entry }); i >= 0 {
			merged[i].Class += " and " + o.Class
		} else {
			merged = append(merged, o)
		}
	}
	return merged
}

func (o outliner) source(to *Node, lead string, seq int64) {
	lead = fmt.Sprintf("%s entry %d", lead, seq)
	i := slices.IndexFunc(o.Sources, func(s Source) bool { return s.Entry == seq })
	if i < 0 {
		to.add(lead + " (not followed)")
		return
	}
	s := &o.Sources[i]
	if o.shown[seq] {
		to.add(lead + " (" + cmp.Or(s.Op, s.Kind) + ", above)")
		return
	}
	o.shown[seq] = true
	line := to.add(lead + ": " + s.words())
	o.data(line, "", s.Args)
	switch {
	case s.Act == nil:
	case o.Act != nil && s.Act.Entry == o.Act.Entry:
		line.add("in the same invocation")
	default:
		o.invocation(line.add("in "+s.Act.title()), s.Act)
	}
}
