package console

import (
	"html/template"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
)

// changesPage is a page of changes to folders, with their diffs.
type changesPage struct {
	report.Changes
	// Problem says why they cannot be shown, if they cannot.
	Problem string
}

func (v *visit) changePage() client.ChangePage {
	return client.ChangePage{Offset: int(v.number("changes")), Diffs: true}
}

func changesPageOf(listed report.Changes, err error) *changesPage {
	if err != nil {
		return &changesPage{Problem: err.Error()}
	}
	return &changesPage{Changes: listed}
}

func changesTab(v *visit, page *runPage) (any, error) {
	return changesPageOf(v.api.Changes(page.ID(), wire.Paths{}, v.changePage())), nil
}

// HasCopies reports whether the run's sandboxes get copies of any folder.
func (p *runPage) HasCopies() bool {
	return p.Parent == "" && p.Sandbox != nil && len(p.Sandbox.Write) > 0
}

// addChanges gives an open request of kind changes its diffs.
func (v *visit) addChanges(r *request) {
	if r != nil && r.Open() && r.AboutChanges() {
		r.Diffs = changesPageOf(v.api.RequestChanges(r.ID, v.changePage()))
	}
}

func (r *request) AboutChanges() bool { return r.Kind == string(entry.AskChanges) }

var diffTones = map[byte]string{'+': "good", '-': "bad", '@': "busy"}

// diff shows a unified diff, less the two lines that name its file. A tab and a line's closing carriage return are no tricks there.
func diff(unified string) template.HTML {
	var out strings.Builder
	inHunks := false
	for line := range strings.Lines(unified) {
		inHunks = inHunks || strings.HasPrefix(line, "@@")
		if !inHunks && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")) {
			continue
		}
		tone := "plain"
		if inHunks && diffTones[line[0]] != "" {
			tone = diffTones[line[0]]
		}
		text, crlf := strings.CutSuffix(strings.TrimSuffix(line, "\n"), "\r")
		var cells []string
		for cell := range strings.SplitSeq(text, "\t") {
			cells = append(cells, string(exact(cell)))
		}
		if crlf {
			tone += " crlf"
		}
		out.WriteString(`<span class="` + tone + `">` + strings.Join(cells, "\t") + "</span>")
	}
	return template.HTML(out.String())
}
