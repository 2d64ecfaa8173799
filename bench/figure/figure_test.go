package figure_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/bench/figure"
)

func series(rounds ...float64) figure.Series { return figure.Series{Name: "x", Rounds: rounds} }

func TestATargetIsJudgedByItsKind(t *testing.T) {
	faster, excess, ceiling := figure.Target{Kind: figure.Faster, Bound: 3}, figure.Target{Kind: figure.Excess, Bound: 50}, figure.Target{Kind: figure.Ceiling, Bound: 3}
	for want, c := range map[string]figure.Comparison{
		"| 1.10 (1.00–9.00) | x | 1.00 (1.00–1.00) | 1.10× | at most 1.2×: met |":  {Ours: series(9, 1, 1.1), Beside: series(1), Target: figure.AtMost(1.2)},
		"| 1.50× | at most 1.2×: missed |":                                         {Ours: series(1, 2), Beside: series(1), Target: figure.AtMost(1.2)},
		"| 12,300 (12,300–12,300) | x | 100 (100–100) | 123× | at least 4×: met |": {Ours: series(12345), Beside: series(100), Target: figure.AtLeast(4)},
		"| 0.500× | at least 4×: missed |":                                         {Ours: series(1), Beside: series(2), Target: figure.AtLeast(4)},
		"| 4.00× as fast | at least 3×: met |":                                     {Ours: series(1), Beside: series(4), Target: faster},
		"| 0.250× as fast | at least 3×: missed |":                                 {Ours: series(4), Beside: series(1), Target: faster},
		"| up to 20.0 MB more | under 50 MB: met |":                                {Unit: "MB", Ours: series(60), Beside: series(40), Target: excess},
		"| up to 60.0 MB more | under 50 MB: missed |":                             {Unit: "MB", Ours: series(60, 60, 100), Beside: series(40), Target: excess},
		"| up to 2.00% | under 3%: met |":                                          {Unit: "%", Ours: series(2), Beside: series(1), Target: ceiling},
		"| up to 5.00% | under 3%: missed |":                                       {Unit: "%", Ours: series(1, 1, 5), Beside: series(1), Target: ceiling},
		"| 2.00 (2.00–2.00) | y | did not run |  |  |":                             {Ours: series(2), Beside: figure.Series{Name: "y", Failure: "did not run"}, Target: figure.AtLeast(4)},
	} {
		if got := figure.Table([]figure.Comparison{c}); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("want a line that ends %q in\n%s", want, got)
		}
	}
}

func TestThePlotHasTheLatestFiguresOfEachRow(t *testing.T) {
	dir := t.TempDir()
	for _, saved := range [][2]string{{"a", "stale"}, {"b", "<b> & more"}, {"a", "fresh"}} {
		if err := figure.Save(dir, saved[0], []figure.Comparison{{Measure: saved[1], Ours: series(1, 2)}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := figure.Plot(dir, []string{"a", "never run", "b"}); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Words []string `xml:"g>text>tspan"`
	}
	text, err := os.ReadFile(filepath.Join(dir, figure.PlotFile))
	if err == nil {
		err = xml.Unmarshal(text, &svg)
	}
	if got := strings.Join(svg.Words, "|"); err != nil || got != "fresh|less is better|<b> & more|less is better" {
		t.Errorf("the plot says %q: %v", got, err)
	}
}
