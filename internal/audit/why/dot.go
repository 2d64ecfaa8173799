package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fills tells apart what a person decided, what asked, what supplied, the effect, and each verdict.
var fills = map[string]string{
	"person": "#dbe9f6",
	"asker":  "#e9e1f4",
	"plain":  "#f4f4f4",
	"effect": "#fde0b8",
	"allow":  "#dff0d8",
	"ask":    "#fcf3cf",
	"deny":   "#f8d7da",
}

const preamble = `digraph why {
  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11];
  edge [fontname="Helvetica", fontsize=10];
`

type graph struct {
	strings.Builder
	*Explanation
}

// DOT draws the explanation for Graphviz.
// Authority flows along bold edges, values along plain ones, and choices along dashed ones.
func (a *Explanation) DOT() string {
	g := &graph{Explanation: a}
	g.WriteString(preamble)
	effect := []string{a.title()}
	if a.Erased {
		effect = append(effect, erasure)
	}
	g.node("effect", "effect", append(effect, values("", a.Args)...)...)
	g.authority()
	if len(a.Events) > 0 {
		lines := []string{"What came of it"}
		for _, e := range a.Events {
			lines = append(lines, e.words())
		}
		g.node("events", "plain", lines...)
		g.edge("effect", "events", "bold", "")
	}
	g.flows("effect", a.Args, nil)
	g.flows("asker", nil, a.Act)
	for _, s := range a.Sources {
		id := fmt.Sprint("entry", s.Entry)
		lines := append([]string{fmt.Sprintf("entry %d: %s", s.Entry, s.words())}, values("", s.Args)...)
		fill := "plain"
		if s.Act != nil {
			lines = append(lines, s.Act.title())
			lines = append(lines, s.Act.facts()...)
			fill = "asker"
		}
		g.node(id, fill, lines...)
		g.flows(id, s.Args, s.Act)
	}
	if a.Truncated {
		g.node("truncated", "plain", "Some is left out for size; the log has every entry.")
	}
	return g.String() + "}\n"
}

// authority draws the chain from the mandate down to the effect.
func (g *graph) authority() {
	last := "mandate"
	g.node(last, "person", append([]string{g.Mandate.title()}, g.Mandate.facts()...)...)
	then := func(id, fill, title string, facts ...string) {
		g.node(id, fill, append([]string{title}, facts...)...)
		g.edge(last, id, "bold", "")
		last = id
	}
	for i, frame := range slices.Backward(g.Workflow) {
		then(fmt.Sprint("run", i), "person", frame.words())
	}
	switch {
	case g.Erased:
	case g.Act == nil:
		then("asker", "asker", g.asker(), with("its claim, unchecked: ", g.Claim))
	case g.AskedBy == ByAgent:
		then("asker", "asker", g.asker()+" calls "+g.Act.title(), g.Act.facts()...)
	default:
		then("asker", "asker", g.asker(), append(g.Act.facts(), with("to compensate the step ", g.Undoes))...)
	}
	if g.Capability != nil {
		then("capability", "asker", g.Capability.title(), g.Capability.facts()...)
	}
	for _, r := range g.Decisions {
		then(fmt.Sprint("decision", r.Entry), r.Verdict, r.title(), r.facts()...)
	}
	g.edge(last, "effect", "bold", "")
}

func (in *Invocation) facts() []string {
	facts := append([]string{in.Model.words()}, values("input ", in.Input)...)
	for _, t := range in.Admission {
		facts = append(facts, "admission: "+t.words())
	}
	return append(facts, in.Refusal)
}

func values(lead string, data []Datum) (lines []string) {
	for _, d := range data {
		lines = append(lines, lead+d.Name+" = "+d.Brief)
	}
	return lines
}

// flows draws one edge from each source that supplied a node's values, and one from each that chose any.
func (g *graph) flows(to string, data []Datum, in *Invocation) {
	supplied, chose := map[int64][]string{}, map[int64][]string{}
	note := func(into map[int64][]string, name string, all []Origin) {
		for _, o := range byEntry(all) {
			into[o.Entry] = append(into[o.Entry], name+" ("+o.Class+")")
		}
	}
	if in != nil {
		data = slices.Concat(data, in.Input)
		note(chose, "its branch", in.DecidedBy)
		for _, seq := range in.Read {
			supplied[seq] = append(supplied[seq], "read by its model")
		}
	}
	for _, d := range data {
		note(supplied, d.Name, d.Origins)
		note(chose, d.Name, d.DecidedBy)
	}
	draw := func(edges map[int64][]string, style string, lead ...string) {
		for _, seq := range slices.Sorted(maps.Keys(edges)) {
			if slices.ContainsFunc(g.Sources, func(s Source) bool { return s.Entry == seq }) {
				g.edge(fmt.Sprint("entry", seq), to, style, slices.Concat(lead, edges[seq])...)
			}
		}
	}
	draw(supplied, "solid")
	draw(chose, "dashed", "decided")
}

func (g *graph) node(id, fill string, lines ...string) {
	fmt.Fprintf(g, "  %s [fillcolor=%q, label=%s];\n", id, fills[fill], label(lines))
}

func (g *graph) edge(from, to, style string, lines ...string) {
	fmt.Fprintf(g, "  %s -> %s [style=%s, label=%s];\n", from, to, style, label(lines))
}
