package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one thing wrong with a file, or one thing to think twice about.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s; %s", p.File, p.Line, p.Message, p.Hint)
}

// Problems is the error of a file that cannot be used.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Tidy gives the problems by file and line, without repeats, and no more than a screenful.
func (ps Problems) Tidy() Problems {
	ps = slices.Clone(ps)
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	ps = slices.Compact(ps)
	return ps[:min(len(ps), 20)]
}

// maxListed bounds the words in one hint. A test lifts it to learn them all.
var maxListed = 24

// Suggest says what was probably meant by a word that is not among the known ones.
func Suggest(word string, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	best := nearest(word, known)
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none here, so remove it"
	case len(known) > maxListed:
		known = append(known[:maxListed], "…")
	}
	return "use one of " + strings.Join(known, ", ")
}

// nearest gives the known word of which word is most likely a misspelling, or "" if none is near.
func nearest(word string, known []string) string {
	if len(word) > 100 {
		return ""
	}
	best := ""
	limit := min(len(word)/4+2, 4)
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance < limit {
			best = candidate
			limit = distance
		}
	}
	return best
}
