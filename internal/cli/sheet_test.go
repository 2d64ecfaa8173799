package cli

import (
	"strings"
	"testing"

	"behest/internal/audit/report"
	"behest/internal/cli/styled"
	"behest/internal/door/api/wire"
)

func TestEachTextInAnArgumentIsShownAsText(t *testing.T) {
	edits := []any{map[string]any{"old": "a\n  a yes    allows\n", "x\ny": true}}
	s := newSheet(report.Request{Op: "fs.edit", Args: map[string]any{"edits": edits}, Question: "Well?\nreq_forged"}, wire.Preview{})
	var out strings.Builder
	printLines(&out, s.lines(false))
	for _, want := range []string{
		"  text     edits[0].old, 2 lines\n  │ a\n  │   a yes    allows\n  field    edits[0].\"x\\ny\" = true\n",
		"  │ Well?\n  │ req_forged\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, out.String())
		}
	}
}

func TestDiffsThatAreLeftOutAreSaidToBe(t *testing.T) {
	shown := func(size int) []styled.Line {
		return diffsOfChanges("run_a", func(offset int) (report.Changes, error) {
			if offset > 0 {
				return report.Changes{Changes: []report.FileChange{{Path: "last"}}}, nil
			}
			return report.Changes{Changes: []report.FileChange{{Diff: strings.Repeat("x", size)}}, Next: 1}, nil
		})
	}
	if within := shown(mostDiffBytes - 10); len(within) != 3 || !strings.Contains(within[2].Text, "last") {
		t.Errorf("within the limit there are %d lines", len(within))
	}
	if past := shown(mostDiffBytes); !strings.Contains(past[0].Text, "NOT ALL SHOWN, since they are larger than 8 MiB") {
		t.Errorf("past it, the first line is %.100q", past[0].Text)
	}
}
