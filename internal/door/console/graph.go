package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/audit/why"
	"behest/internal/door/api/wire"
)

// The graph has three columns. Authority runs down the left and into the effect; values flow in from the right, each to its own argument.
const (
	chainX, chainWidth   = 1, 270
	effectX, effectWidth = 330, 320
	sourceX, sourceWidth = 750, 270
	graphWidth           = 1070
	heading, gap         = 30, 24
	boxHead, lineHeight  = 52, 19
	mostLines            = 12
)

type box struct {
	X, Y, W, H            int
	Kind, Title, Tone, To string
	Lines                 []line
}

type line struct {
	Y    int
	Text string
}

type edge struct{ Path, Class, Title string }

type graph struct {
	Width, Height int
	Boxes         []*box
	Edges         []edge
}

type effectView struct {
	why.Explanation
	Graph   *graph
	Outline *why.Node
}

func effectPage(v *visit) error {
	account, err := ask[why.Explanation](v, at("GET /effects/%s/why", v.r.PathValue("id")), nil)
	if err != nil {
		return err
	}
	return v.show("effect", "Why "+account.Op, effectView{account, draw(&account), account.Outline()})
}

// fit shortens text to a width in characters, after its hidden ones have been spelt out.
func fit(text string, width int) string {
	runes := []rune(string(unhide([]byte(strings.ReplaceAll(text, "\n", `\n`)))))
	if len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return string(runes)
}

func (g *graph) box(x, y, width int, tone, kind, title string, lines ...string) *box {
	b := &box{X: x, Y: y, W: width, Kind: fit(kind, width/7), Title: fit(title, width*2/17), Tone: tone}
	if lines = slices.DeleteFunc(lines, func(l string) bool { return l == "" }); len(lines) > mostLines {
		lines = append(lines[:mostLines-1], fmt.Sprintf("and %d more", len(lines)-mostLines+1))
	}
	for i, text := range lines {
		b.Lines = append(b.Lines, line{boxHead + 10 + i*lineHeight, fit(text, (width-26)/7)})
	}
	b.H = boxHead + 2 + len(lines)*lineHeight
	g.Boxes, g.Height = append(g.Boxes, b), max(g.Height, y+b.H+2)
	return b
}

// link draws a curve that leaves and arrives level, bent through the columns at via1 and via2.
func (g *graph) link(x1, y1, via1, via2, x2, y2 int, class, title string) {
	g.Edges = append(g.Edges, edge{fmt.Sprintf("M%d %dC%d %[2]d %[4]d %[6]d %[5]d %[6]d", x1, y1, via1, via2, x2, y2), class, title})
}

func (g *graph) down(from, to *box) {
	g.Edges = append(g.Edges, edge{Path: fmt.Sprintf("M%d %dV%d", to.X+to.W/2, from.Y+from.H, to.Y-2), Class: "authority"})
}

func draw(a *why.Explanation) *graph {
	g := &graph{Width: graphWidth}
	last := g.authority(a)
	top := max(heading, (g.Height-boxHead-min(len(a.Args), mostLines)*lineHeight)/3)
	effect := g.box(effectX, top, effectWidth, "effect "+tone(a.State), "Effect · "+label(a.State), a.Op, briefs(a.Args)...)
	g.link(last.X+last.W, last.Y+last.H/2, effectX-20, effectX-45, effectX-2, effect.Y+30, "authority", "")
	var events []string
	for _, e := range a.Events {
		events = append(events, strings.Join(strings.Fields(label(e.What)+" "+e.Op+" "+e.State+after(" by ", e.By)), " "))
	}
	g.down(effect, g.box(effectX, effect.Y+effect.H+gap, effectWidth, "plain", "What came of it", label(a.State), events...))
	g.sources(a, effect)
	return g
}

func after(lead, text string) string { return map[bool]string{true: lead + text}[text != ""] }

func briefs(data []why.Datum) (lines []string) {
	for _, d := range data {
		lines = append(lines, d.Name+" "+d.Brief)
	}
	return lines
}

// authority draws the chain from the mandate to the last decision, and gives its end.
func (g *graph) authority(a *why.Explanation) *box {
	last := g.box(chainX, heading, chainWidth, "person", "Mandate", a.Mandate.Issuer+after(", as ", a.Mandate.Role), a.Mandate.Purpose, after("through ", a.Mandate.Via))
	last.To = wire.PageOf(a.Run)
	then := func(tone, kind, title string, lines ...string) {
		next := g.box(chainX, last.Y+last.H+gap, chainWidth, tone, kind, title, lines...)
		g.down(last, next)
		last = next
	}
	for _, frame := range slices.Backward(a.Workflow) {
		if frame.Kind != "root" {
			then("plain", label(frame.Kind), frame.Purpose, frame.Run)
			last.To = wire.PageOf(frame.Run)
		}
	}
	switch {
	case a.Erased:
	case a.Act != nil:
		var tests []string
		for _, t := range a.Act.Admission {
			tests = append(tests, t.Check+" "+t.Result)
		}
		then("plain", "Asked by the Act", cmp.Or(a.Act.Name, "written in its step"), append([]string{after("step ", a.Step)}, tests...)...)
	case a.AskedBy == why.ByVerifier:
		then("plain", "Asked by", "The operator's on_doubt", a.Verifies)
	default:
		then("model", "Asked by", "An outside agent")
	}
	if c := a.Capability; c != nil {
		then("plain", "Capability", map[bool]string{true: "Exactly this call, once", false: plural(len(c.Permits), "permit")}[c.OneCall])
	}
	for _, r := range a.Decisions {
		var facts []string
		for _, link := range r.Links {
			if link.Permit != "" {
				facts = append(facts, link.Level+": "+link.Permit)
			}
		}
		for _, reason := range r.Reasons {
			facts = append(facts, strings.ToLower(label(reason.Code))+after(": ", reason.Name))
		}
		title := map[string]string{"allow": "Allowed", "ask": "Held for a person", "deny": "Denied"}[r.Verdict]
		then(tone(r.Verdict), fmt.Sprint("Decision · entry ", r.Entry), title, append(facts, after("approved by ", strings.Join(r.ApprovedBy, ", ")))...)
	}
	return last
}

// sources draws each entry that supplied or chose a value, with an edge to all that it fed.
func (g *graph) sources(a *why.Explanation, effect *box) {
	boxes, y := map[int64]*box{}, heading
	for _, s := range a.Sources {
		title := cmp.Or(s.Op, map[string]string{"task": "The task and its inputs", "agent": "The outside agent", "answer": s.By}[s.Kind], s.Summary)
		b := g.box(sourceX, y, sourceWidth, "plain", fmt.Sprintf("%s · entry %d", map[bool]string{true: "Result", false: label(s.Kind)}[s.Kind == "effect"], s.Entry), title, briefs(s.Args[:min(3, len(s.Args))])...)
		if s.Effect != "" && s.Effect != a.Effect {
			b.To = wire.PageOf(s.Effect)
		}
		boxes[s.Entry], y = b, y+b.H+gap/2
	}
	each := func(d why.Datum, draw func(from *box, class, title string)) {
		for _, o := range d.Origins {
			if from := boxes[o.Entry]; from != nil {
				draw(from, o.Class, d.Name+" is "+o.Class)
			}
		}
		for _, o := range d.DecidedBy {
			if from := boxes[o.Entry]; from != nil {
				draw(from, "chose", "chose "+d.Name)
			}
		}
	}
	for i, d := range a.Args {
		each(d, func(from *box, class, title string) {
			g.link(sourceX, from.Y+30, sourceX-50, effectX+effectWidth+50, effectX+effectWidth+2, effect.Y+effect.Lines[min(i, mostLines-1)].Y-4, class, title)
		})
	}
	for _, s := range a.Sources {
		to, drawn, data := boxes[s.Entry], map[*box]bool{}, s.Args
		if s.Act != nil {
			data = slices.Concat(data, s.Act.Input)
		}
		for _, d := range data {
			each(d, func(from *box, class, title string) {
				if right := sourceX + sourceWidth; from != to && !drawn[from] {
					bend := right + min(60, 24+max(from.Y-to.Y, to.Y-from.Y)/8)
					g.link(right, from.Y+22, bend, bend, right+2, to.Y+38, class, title)
				}
				drawn[from] = true
			})
		}
	}
}
