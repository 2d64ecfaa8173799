package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/cli/styled"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// A sheet is a request as a person reads it, wherever that is. Each line begins with a label or a margin of
// Behest's own. Every argument is on it whole, so all that a yes sends can be seen.
type sheet struct {
	report.Request
	preview wire.Preview
	// summary has a row for each fact. Texts holds the arguments that are too long for a row.
	summary, texts []styled.Line
	// diffs holds what would change in files. Where there is one, the content of a write is shown only on demand.
	diffs []styled.Line
}

// readSheet asks the server for what a request's call would change. What it cannot learn, the sheet says.
func readSheet(api *client.Client, r report.Request) sheet {
	var preview wire.Preview
	if r.Effect != "" && r.Allows != "" && !r.ArgsLeftOut {
		var err error
		preview, err = api.Preview(r.ID)
		if err != nil {
			preview.NoDiff = err.Error()
		}
	}
	s := newSheet(r, preview)
	if r.Kind == string(entry.AskChanges) {
		s.diffs = diffsOfChanges(r.Run, func(offset int) (report.Changes, error) {
			return api.RequestChanges(r.ID, client.ChangePage{Offset: offset, Diffs: true})
		})
	}
	return s
}

// mostDiffBytes is how much of a request's diffs is read before the rest is left to `behest diff`.
const mostDiffBytes = 8 << 20

// diffsOfChanges shows each held change with its diff, and says so if it cannot show all.
func diffsOfChanges(run string, read func(offset int) (report.Changes, error)) []styled.Line {
	var lines []styled.Line
	var why string
	for offset, size := 0, 0; ; {
		page, err := read(offset)
		if err != nil {
			why = err.Error()
			break
		}
		for _, change := range page.Changes {
			heading := row(change.Kind, join(" ", value.Text(change.Folder+"/"+change.Path), change.Summary))
			heading.Style = styled.Strong
			lines = append(append(lines, heading), inMargin(styled.Diff(change.Diff))...)
			size += len(heading.Text) + len(change.Diff)
		}
		if page.Next == 0 {
			return lines
		}
		if size >= mostDiffBytes {
			why = fmt.Sprintf("they are larger than %d MiB", mostDiffBytes>>20)
			break
		}
		offset = page.Next
	}
	return append([]styled.Line{row("diffs", "NOT ALL SHOWN, since "+why+"; see `behest diff "+run+"`")}, lines...)
}

func newSheet(r report.Request, preview wire.Preview) sheet {
	s := sheet{Request: r, preview: preview}
	s.add("run", r.Run+", issued by "+r.Issuer+": "+r.Purpose)
	switch {
	case r.Act != "":
		s.add("step", r.Step+", which runs the Act "+r.Act)
	case r.Step != "":
		s.add("step", r.Step)
	}
	s.addArguments()
	s.addChanges()
	s.addWhyAsked()
	s.addWhatAYesDoes()
	if preview.Diff != "" {
		s.diffs = append([]styled.Line{row("diff", "from the file as it is now")}, inMargin(styled.Diff(preview.Diff))...)
	}
	return s
}

func (s sheet) title() string { return join("  ", s.ID, s.Kind, s.Op) }

// body is what follows the summary.
func (s sheet) body(whole bool) []styled.Line {
	if s.diffs == nil || whole && s.texts != nil {
		return s.texts
	}
	return s.diffs
}

func (s sheet) lines(whole bool) []styled.Line {
	return slices.Concat([]styled.Line{{Text: s.title(), Style: styled.Strong}}, s.summary, s.body(whole))
}

func row(label, text string) styled.Line {
	return styled.Line{Lead: fmt.Sprintf("  %-8s ", label), Text: text}
}

// inMargin sets lines that others wrote apart. A line that is wrapped goes on behind another margin.
func inMargin(lines []styled.Line) []styled.Line {
	for i := range lines {
		lines[i].Lead = "  │ "
		lines[i].Hang = "  ┆ "
	}
	return lines
}

func textLines(text string) []styled.Line {
	var lines []styled.Line
	for line := range strings.Lines(text) {
		lines = append(lines, styled.Line{Text: strings.TrimSuffix(line, "\n")})
	}
	return inMargin(lines)
}

func (s *sheet) add(label, text string) { s.summary = append(s.summary, row(label, text)) }

// addText shows words of several lines as such.
func (s *sheet) addText(label, text string) {
	if !strings.Contains(text, "\n") {
		s.add(label, text)
		return
	}
	s.add(label, "")
	s.summary = append(s.summary, textLines(text)...)
}

func (s *sheet) addArguments() {
	label := "argument"
	if s.Op == "" {
		label = "input"
	}
	if s.ArgsLeftOut {
		s.add(label, "NOT SHOWN, since those of earlier requests are large: answer them first, or use `behest requests --watch`")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Args)) {
		from := "(from: " + strings.Join(s.Origins[name], ", ") + ")"
		parts := partsOf(pathPart(name), s.Args[name])
		if parts == nil {
			s.add(label, fmt.Sprintf("%s = %s  %s", pathPart(name), value.Text(s.Args[name]), from))
			continue
		}
		s.add(label, fmt.Sprintf("%s is shown below  %s", pathPart(name), from))
		s.texts = append(s.texts, parts...)
	}
}

// longestInRow is the length, in bytes of JSON, past which a value is shown below the summary.
const longestInRow = 300

// partsOf shows a value that does not suit one row, each text in it as text. It gives nil for one that does.
func partsOf(path string, v any) []styled.Line {
	switch text, isText := v.(string); {
	case !holdsText(v) && len(value.Text(v)) <= longestInRow:
		return nil
	case isText:
		lines := textLines(text)
		about := path + ", " + plural(len(lines), "line")
		if len(lines) > 1 && !strings.HasSuffix(text, "\n") {
			about += ", with no newline at the end"
		}
		return append([]styled.Line{row("text", about)}, lines...)
	case !holdsText(v):
		return append([]styled.Line{row("JSON", path)}, textLines(indented(v))...)
	}
	var lines []styled.Line
	addPart := func(path string, part any) {
		parts := partsOf(path, part)
		if parts == nil {
			parts = []styled.Line{row("field", path+" = "+value.Text(part))}
		}
		lines = append(lines, parts...)
	}
	fields, _ := v.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		addPart(path+"."+pathPart(name), fields[name])
	}
	items, _ := v.([]any)
	for i, item := range items {
		addPart(fmt.Sprintf("%s[%d]", path, i), item)
	}
	return lines
}

// holdsText reports whether a value has a string of several lines anywhere in it.
func holdsText(v any) bool {
	switch v := v.(type) {
	case string:
		return strings.Contains(strings.TrimSuffix(v, "\n"), "\n")
	case []any:
		return slices.ContainsFunc(v, holdsText)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), holdsText)
	}
	return false
}

var plainName = regexp.MustCompile(`^[\w$-]+$`)

// pathPart quotes a name that could pass for more than a name.
func pathPart(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return value.Text(name)
}

func (s *sheet) addChanges() {
	folder := ""
	for _, change := range s.Changes {
		if change.Folder != folder {
			folder = change.Folder
			s.add("folder", folder)
		}
		s.add(change.Kind, value.Text(change.Path)+" "+change.Why)
	}
	if more := s.TotalChanges - len(s.Changes); more > 0 {
		s.add("and", plural(more, "more change"))
	}
}

func (s *sheet) addWhyAsked() {
	if s.preview.NoDiff != "" {
		s.add("no diff", s.preview.NoDiff)
	}
	for _, reason := range s.Reasons {
		s.add("because", join("  at ", reason.Message, shortPaths(reason.Line)))
		if reason.Needs != "" {
			s.add("needs", reason.Needs)
		}
	}
	if s.Since != "" {
		s.add("note", s.Since)
	}
	if s.Question != "" {
		label := "question"
		if s.Kind == string(entry.AskNotice) || s.Kind == string(entry.AskApproval) {
			label = "note"
		}
		s.addText(label, s.Question)
	}
	if s.Claim == "" {
		return
	}
	claimant := "agent"
	// Only an upstream asks a question about a call.
	if s.Kind == string(entry.AskQuestion) && s.Effect != "" {
		claimant = "upstream"
	}
	says := "the " + claimant + " says, unchecked:"
	if holdsText(s.Claim) {
		s.add("claim", says)
		s.summary = append(s.summary, textLines(s.Claim)...)
	} else {
		s.add("claim", says+" "+value.Text(s.Claim))
	}
}

func (s *sheet) addWhatAYesDoes() {
	for _, f := range fieldsOf(s.Request) {
		s.add("field", f.name+" ("+f.takes()+")")
	}
	for _, p := range s.Permits {
		s.add("permit", permitInWords(p))
	}
	for _, meter := range slices.Sorted(maps.Keys(s.Budget)) {
		s.add("budget", fmt.Sprintf("%s more %s", s.Budget[meter], meter))
	}
	if s.ApprovedBy != nil {
		s.add("approved", "by "+strings.Join(s.ApprovedBy, ", ")+" so far")
	}
	switch {
	case s.onceIsUseless():
		s.add("a yes", "cannot send this call, since its client has stopped waiting")
	case s.Allows != "":
		s.add("a yes", "allows "+s.Allows)
	}
	if s.preview.Permit != nil {
		s.add("this run", "also adds the permit "+offerInWords(s.preview))
	}
	if s.preview.Project != nil {
		s.add("project", "also keeps that permit for your later runs of "+projectInWords(*s.preview.Project))
	}
	if s.Kind != string(entry.AskChanges) {
		s.add("lapses", localTime(s.LapsesAt))
	}
}

// onceIsUseless reports whether a yes that adds no permit would do nothing.
func (s sheet) onceIsUseless() bool {
	return s.preview.ClientLeft && s.Kind == string(entry.AskApproval)
}

// offerInWords says what an offered permit covers: the call's own values, but for the arguments that are free.
func offerInWords(preview wire.Preview) string {
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(preview.Permit.Args)) {
		switch limit := preview.Permit.Args[name]; {
		case name == "*" || slices.Contains(preview.Free, name):
		case len(limit) > longestInRow/2:
			limits = append(limits, pathPart(name)+" as in this call")
		default:
			limits = append(limits, pathPart(name)+" "+limit)
		}
	}
	limits = append(limits, prefixed("any ", strings.Join(preview.Free, ", ")))
	return join(": ", preview.Permit.Op, join("; ", limits...))
}
