package styled

import (
	"slices"
	"strings"
	"testing"
)

func TestADiffsContentIsNeverTakenForAHeader(t *testing.T) {
	var got []Style
	for _, line := range Diff("--- a\n+++ a\n@@ -1,2 +1,2 @@\n same\n--- b\n+++ b\n\\ No newline at end of file\n--- c\n") {
		got = append(got, line.Style)
	}
	if want := []Style{Strong, Strong, Place, Plain, Removed, Added, Plain, Strong}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTextStaysText(t *testing.T) {
	var out strings.Builder
	if err := Print(&out, []Line{{Lead: "| ", Text: "a\tb\x1b[2J\r\n\u202e\xff\U000e0041é"}}); err != nil {
		t.Fatal(err)
	}
	if want := "| a\tb" + `\u001b[2J\r\n\u202e\xff\udb40\udc41é` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestAWrappedLineStaysBehindItsMargin(t *testing.T) {
	var got []string
	lines := []Line{{Lead: "| ", Hang: ": ", Text: "+\tab      a yes"}, {Lead: "is ", Text: "some words 世界世界"}, {Lead: "| "}}
	for _, row := range Wrap(lines, 10) {
		got = append(got, row.Lead+row.Text)
	}
	if want := []string{"| +   ab  ", ":     a ye", ": s", "is some ", "   words ", "   世界世", "   界", "| "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
