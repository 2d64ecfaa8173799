package figure

import (
	"bytes"
	"encoding/json"
	"errors"
	"html/template"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// PlotFile is the name of the plot.
const PlotFile = "performance.svg"

const (
	panelHeight = 68
	barStart    = 190
	barLength   = 480
)

var plot = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{{.Height}}" viewBox="0 0 860 {{.Height}}" font-family="sans-serif" font-size="12" fill="#222">
<title>Behest beside its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="20" fill="#555">A bar is the median of the rounds, and its line their range. Each pair has a scale of its own, from zero.</text>
{{- range .Panels}}
<g transform="translate(0 {{.Y}})">
<path d="M12 0H848" stroke="#ddd"/>
<text x="12" y="18"><tspan font-weight="bold">{{.Measure}}</tspan><tspan fill="#555" dx="8">{{.Better}} is better</tspan></text>
<text x="848" y="18" text-anchor="end">{{.Result}}{{with .Target}} · {{.}}{{end}}</text>
{{- range .Bars}}
<g transform="translate({{.X}} {{.Y}})"><text x="-8" y="11" text-anchor="end">{{.Name}}</text><rect width="{{.Median}}" height="14" fill="{{.Colour}}"/>
<path d="M{{.Low}} 7H{{.High}}" stroke="#111" stroke-width="1.5"/><text x="{{.High}}" dx="8" y="11">{{.Text}}</text></g>
{{- end}}
</g>
{{- end}}
</svg>
`))

type panel struct {
	Y                               int
	Measure, Better, Result, Target string
	Bars                            []bar
}

type bar struct {
	X, Y, Median, Low, High int
	Name, Colour, Text      string
}

// Save keeps a row's comparisons, with every round, in place of its earlier ones.
func Save(dir, row string, found []Comparison) error {
	text, err := json.MarshalIndent(found, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, row+".json"), text, 0o644)
}

// Plot draws those of the rows that have been saved.
func Plot(dir string, rows []string) error {
	const top = 32
	var panels []panel
	for _, row := range rows {
		text, err := os.ReadFile(filepath.Join(dir, row+".json"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		var found []Comparison
		if err := json.Unmarshal(text, &found); err != nil {
			return err
		}
		for _, c := range found {
			panels = append(panels, c.panel(top+len(panels)*panelHeight))
		}
	}
	var svg bytes.Buffer
	if err := plot.Execute(&svg, map[string]any{"Height": top + len(panels)*panelHeight, "Panels": panels}); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, PlotFile), svg.Bytes(), 0o644)
}

func (c Comparison) panel(y int) panel {
	p := panel{Y: y, Measure: c.Measure, Better: "less"}
	p.Result, p.Target = c.judge()
	if c.Target.Kind == Least {
		p.Better = "more"
	}
	longest := slices.Max(slices.Concat(c.Ours.Rounds, c.Beside.Rounds, []float64{1e-9}))
	length := func(v float64) int { return int(v/longest*barLength + 0.5) }
	for i, s := range []Series{c.Ours, c.Beside} {
		b := bar{X: barStart, Y: 27 + 18*i, Name: s.Name, Colour: []string{"#4c8fd6", "#b8bec6"}[i], Text: s.text(c.Unit)}
		if len(s.Rounds) > 0 {
			b.Median = length(Median(s.Rounds))
			b.Low = length(slices.Min(s.Rounds))
			b.High = length(slices.Max(s.Rounds))
		}
		p.Bars = append(p.Bars, b)
	}
	return p
}
