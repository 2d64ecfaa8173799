package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/audit/why"
	"behest/internal/door/api/wire"
)

// The graph has three columns. Authority runs down the left and into the effect;
// values flow in from the right, each to its own argument.
const (
	chainX, chainWidth   = 1, 270
	effectX, effectWidth = 330, 320
	sourceX, sourceWidth = 750, 270
	graphWidth           = 1070
	heading, gap         = 30, 24
	boxHead, lineHeight  = 52, 19
	mostLines            = 12
	// anchor is how far below a box's top an edge meets it.
	anchor = 30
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

type effectPage struct {
	why.Explanation
	Graph   *graph
	Outline *why.Node
}

func showEffect(v *visit) error {
	explanation, err := v.api.Why(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	page := effectPage{Explanation: explanation, Graph: draw(&explanation), Outline: explanation.Outline()}
	return v.show("effect", "Why "+explanation.Op, page)
}

// fit shortens text to a width in characters, after its hidden ones have been spelt out.
func fit(text string, width int) string {
	runes := []rune(string(unhide([]byte(strings.ReplaceAll(text, "\n", `\n`)))))
	if len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return string(runes)
}

// box adds a box. It leaves out empty lines, and counts those that do not fit.
func (g *graph) box(x, y, width int, tone, kind, title string, lines ...string) *box {
	lines = slices.DeleteFunc(lines, func(l string) bool { return l == "" })
	if len(lines) > mostLines {
		lines = append(lines[:mostLines-1], fmt.Sprintf("and %d more", len(lines)-mostLines+1))
	}
	b := &box{
		X: x, Y: y, W: width, H: boxHead + 2 + len(lines)*lineHeight,
		Kind:  fit(kind, width/7),
		Title: fit(title, width*2/17),
		Tone:  tone,
	}
	for i, text := range lines {
		b.Lines = append(b.Lines, line{Y: boxHead + 10 + i*lineHeight, Text: fit(text, (width-26)/7)})
	}
	g.Boxes = append(g.Boxes, b)
	g.Height = max(g.Height, y+b.H+2)
	return b
}

// link draws a curve that leaves and arrives level, bent through the columns at via1 and via2.
func (g *graph) link(x1, y1, via1, via2, x2, y2 int, class, title string) {
	path := fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, via1, y1, via2, y2, x2, y2)
	g.Edges = append(g.Edges, edge{Path: path, Class: class, Title: title})
}

// below adds a box under another, and joins the two.
func (g *graph) below(above *box, tone, kind, title string, lines ...string) *box {
	b := g.box(above.X, above.Y+above.H+gap, above.W, tone, kind, title, lines...)
	g.Edges = append(g.Edges, edge{Path: fmt.Sprintf("M%d %dV%d", b.X+b.W/2, above.Y+above.H, b.Y-2), Class: "authority"})
	return b
}

func draw(x *why.Explanation) *graph {
	g := &graph{Width: graphWidth}
	last := g.authority(x)
	top := max(heading, (g.Height-boxHead-min(len(x.Args), mostLines)*lineHeight)/3)
	effect := g.box(effectX, top, effectWidth, "effect "+tone(x.State), "Effect · "+label(x.State), x.Op, briefs(x.Args)...)
	g.link(last.X+last.W, last.Y+last.H/2, effectX-20, effectX-45, effectX-2, effect.Y+anchor, "authority", "")
	var events []string
	for _, e := range x.Events {
		words := fmt.Sprintf("%s %s %s%s", label(e.What), e.Op, e.State, prefixed(" by ", e.By))
		events = append(events, strings.Join(strings.Fields(words), " "))
	}
	g.below(effect, "plain", "What came of it", label(x.State), events...)
	sources := g.sources(x)
	g.linkArguments(x, sources, effect)
	g.linkSources(x, sources)
	return g
}

func briefs(data []why.Datum) []string {
	var lines []string
	for _, d := range data {
		lines = append(lines, d.Name+" "+d.Brief)
	}
	return lines
}

// authority draws the chain from the mandate to the last decision, and gives its end.
func (g *graph) authority(x *why.Explanation) *box {
	m := x.Mandate
	last := g.box(chainX, heading, chainWidth, "person", "Mandate", m.Issuer+prefixed(", as ", m.Role), m.Purpose, prefixed("through ", m.Via))
	last.To = wire.PageOf(x.Run)
	for _, frame := range slices.Backward(x.Workflow) {
		if frame.Kind != "root" {
			last = g.below(last, "plain", label(frame.Kind), frame.Purpose, frame.Run)
			last.To = wire.PageOf(frame.Run)
		}
	}
	if !x.Erased {
		last = g.asker(last, x)
	}
	if c := x.Capability; c != nil {
		title := plural(len(c.Permits), "permit")
		if c.OneCall {
			title = "Exactly this call, once"
		}
		last = g.below(last, "plain", "Capability", title)
	}
	for _, d := range x.Decisions {
		var facts []string
		for _, link := range d.Links {
			if link.Permit != "" {
				facts = append(facts, link.Level+": "+link.Permit)
			}
		}
		for _, reason := range d.Reasons {
			facts = append(facts, strings.ToLower(label(reason.Code))+prefixed(": ", reason.Name))
		}
		facts = append(facts, prefixed("approved by ", strings.Join(d.ApprovedBy, ", ")))
		last = g.below(last, tone(d.Verdict), fmt.Sprint("Decision · entry ", d.Entry), verdictTitles[d.Verdict], facts...)
	}
	return last
}

var verdictTitles = map[string]string{"allow": "Allowed", "ask": "Held for a person", "deny": "Denied"}

// asker draws who asked for the effect.
func (g *graph) asker(above *box, x *why.Explanation) *box {
	switch {
	case x.Act != nil:
		lines := []string{prefixed("step ", x.Step)}
		for _, test := range x.Act.Admission {
			lines = append(lines, test.Check+" "+test.Result)
		}
		return g.below(above, "plain", "Asked by the Act", cmp.Or(x.Act.Name, "written in its step"), lines...)
	case x.AskedBy == why.ByVerifier:
		return g.below(above, "plain", "Asked by", "The operator's on_doubt", x.Verifies)
	}
	return g.below(above, "model", "Asked by", "An outside agent")
}

// sources draws each entry that supplied or chose a value, and gives their boxes by entry.
func (g *graph) sources(x *why.Explanation) map[int64]*box {
	boxes := map[int64]*box{}
	y := heading
	for _, s := range x.Sources {
		kind := label(s.Kind)
		name := ""
		switch s.Kind {
		case "effect":
			kind = "Result"
		case "task":
			name = "The task and its inputs"
		case "agent":
			name = "The outside agent"
		case "answer":
			name = s.By
		}
		lines := briefs(s.Args[:min(3, len(s.Args))])
		b := g.box(sourceX, y, sourceWidth, "plain", fmt.Sprintf("%s · entry %d", kind, s.Entry), cmp.Or(s.Op, name, s.Summary), lines...)
		if s.Effect != "" && s.Effect != x.Effect {
			b.To = wire.PageOf(s.Effect)
		}
		boxes[s.Entry] = b
		y += b.H + gap/2
	}
	return boxes
}

// feed is one way in which a source bears on a value.
type feed struct {
	from         *box
	class, title string
}

// feedsOf lists the sources that supplied a value, and then those that chose it.
func feedsOf(d why.Datum, sources map[int64]*box) []feed {
	var feeds []feed
	for _, o := range d.Origins {
		if from := sources[o.Entry]; from != nil {
			feeds = append(feeds, feed{from: from, class: o.Class, title: d.Name + " is " + o.Class})
		}
	}
	for _, o := range d.DecidedBy {
		if from := sources[o.Entry]; from != nil {
			feeds = append(feeds, feed{from: from, class: "chose", title: "chose " + d.Name})
		}
	}
	return feeds
}

// linkArguments draws an edge from each source to each of the effect's arguments that it fed.
func (g *graph) linkArguments(x *why.Explanation, sources map[int64]*box, effect *box) {
	const right = effectX + effectWidth
	for i, d := range x.Args {
		for _, f := range feedsOf(d, sources) {
			y := effect.Y + effect.Lines[min(i, mostLines-1)].Y - 4
			g.link(sourceX, f.from.Y+anchor, sourceX-50, right+50, right+2, y, f.class, f.title)
		}
	}
}

// linkSources draws one edge from each source to each other source that it fed.
func (g *graph) linkSources(x *why.Explanation, sources map[int64]*box) {
	const right = sourceX + sourceWidth
	for _, s := range x.Sources {
		to := sources[s.Entry]
		data := s.Args
		if s.Act != nil {
			data = slices.Concat(data, s.Act.Input)
		}
		linked := map[*box]bool{to: true}
		for _, d := range data {
			for _, f := range feedsOf(d, sources) {
				if linked[f.from] {
					continue
				}
				linked[f.from] = true
				bend := right + min(60, 24+max(f.from.Y-to.Y, to.Y-f.from.Y)/8)
				g.link(right, f.from.Y+22, bend, bend, right+2, to.Y+38, f.class, f.title)
			}
		}
	}
}
