package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"behest/internal/audit/report"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const timelineSize = 200

// timelineRow is one row of a timeline: an entry, with the outcome of a call that it sent.
type timelineRow struct {
	report.Line
	Title, Icon, Tone, Took string
	// Outcome is the state to show beside it.
	Outcome string
	NewDay  bool
}

type timeline struct {
	Rows []*timelineRow
	// First and Last are the entries shown, of Entries in all.
	First, Last, Entries int64
}

// Newer is the `before` of the page after this one.
func (t timeline) Newer() int64 { return t.Last + timelineSize + 1 }

// entryStyle is how a kind of entry is shown. One with no tone takes its state's.
type entryStyle struct{ title, icon, tone string }

var entryStyles = map[entry.Kind]entryStyle{
	entry.RunIssued:        {title: "Issued", icon: "person", tone: "busy"},
	entry.RunSignalled:     {title: "Signal received", tone: "busy"},
	entry.RunStopping:      {title: "Stopping"},
	entry.RunResumed:       {title: "Resumed", icon: "person", tone: "busy"},
	entry.RunEnded:         {title: "Run ended"},
	entry.TreeErased:       {title: "Erased"},
	entry.RunWaiting:       {title: "Waiting"},
	entry.RunTimed:         {title: "Timer set"},
	entry.GrantWidened:     {title: "Grant widened", icon: "shield", tone: "odd"},
	entry.GrantRenewed:     {title: "Permits renewed", icon: "shield", tone: "good"},
	entry.GrantSuspended:   {title: "Permits suspended", icon: "shield", tone: "warn"},
	entry.GrantRevoked:     {title: "Permits revoked", icon: "shield", tone: "bad"},
	entry.GrantAmended:     {title: "Inputs amended", icon: "shield", tone: "warn"},
	entry.GrantReceipt:     {title: "Receipt made", icon: "receipt"},
	entry.CallDeferred:     {title: "Deferred", tone: "warn"},
	entry.CredentialIssued: {title: "Token issued", icon: "shield"},
	entry.BytesReceived:    {title: "File received"},
	entry.BytesPassed:      {title: "Files passed on"},
	entry.StepLabelled:     {title: "Step labelled", icon: "person"},
	entry.CallHeld:         {title: "Held", tone: "warn"},
	entry.CallDenied:       {title: "Denied", tone: "bad"},
	entry.CallCounted:      {title: "Refusals counted", tone: "bad"},
	entry.CallIntent:       {title: "Sent", tone: "busy"},
	entry.CallRedirected:   {title: "Redirected", tone: "busy"},
	entry.CallDropped:      {title: "Dropped", tone: "bad"},
	entry.CallDoubt:        {title: "In doubt", tone: "odd"},
	entry.CallOutcome:      {title: "Outcome of"},
	entry.CallLate:         {title: "Late outcome of"},
	entry.CallRefunded:     {title: "Charges returned for", icon: "person"},
	entry.CallDelivered:    {title: "Answer delivered"},
	entry.CallProbed:       {title: "Probed"},
	entry.RequestOpened:    {title: "Asked a person", icon: "inbox", tone: "warn"},
	entry.RequestAnswered:  {title: "Request", icon: "person"},
	entry.RequestClosed:    {title: "Request closed", icon: "inbox"},
	entry.StepStarted:      {title: "Step started"},
	entry.StepAdmitted:     {title: "Step admitted"},
	entry.StepFaulted:      {title: "Step faulted", tone: "bad"},
	entry.StepEnded:        {title: "Step ended"},
	entry.ProcessStarted:   {title: "Process started"},
	entry.ProcessEnded:     {title: "Process ended"},
}

// routine reports whether an entry says nothing that a person would look for. The replay shows them all.
func routine(l report.Line) bool {
	switch l.Kind {
	case entry.RunTimed, entry.RunWaiting, entry.CallDelivered, entry.CallProbed, entry.StepAdmitted, entry.StepNoted:
		return true
	case entry.StepStarted:
		return l.Summary == ""
	case entry.StepEnded:
		return l.State == string(tree.StepDone) && l.Summary == ""
	}
	return false
}

func rowOf(l report.Line) *timelineRow {
	style := entryStyles[l.Kind]
	rowTone := cmp.Or(style.tone, tone(l.State))
	row := &timelineRow{
		Line:  l,
		Title: cmp.Or(style.title, label(strings.ReplaceAll(string(l.Kind), ".", " "))),
		Icon:  cmp.Or(style.icon, rowTone),
		Tone:  rowTone,
	}
	switch {
	case l.Kind == entry.RequestAnswered && l.State == string(tree.RequestOpen):
		row.Title = "Approved in part"
	case l.Kind == entry.RequestAnswered:
		row.Title = label(l.State)
	case l.Kind == entry.RunIssued && l.By == "":
		row.Title = "Child run started"
		row.Icon = "runs"
	case l.Kind == entry.RequestOpened && l.Effect != "", l.Kind == entry.GrantReceipt:
		row.Summary = ""
	case !slices.Contains(titleSaysState, l.Kind):
		row.Outcome = l.State
	}
	return row
}

// titleSaysState lists the kinds whose state would only repeat their title.
var titleSaysState = []entry.Kind{entry.CallHeld, entry.CallDenied, entry.CallDoubt, entry.RequestOpened, entry.StepStarted}

// addOutcome shows a call's outcome in the row of its intent.
func (row *timelineRow) addOutcome(outcome report.Line) {
	row.Outcome = outcome.State
	row.Tone = tone(outcome.State)
	row.Icon = row.Tone
	row.Summary = outcome.Summary
	row.Took = span(outcome.At.Sub(row.At))
}

// rowsOf puts the newest first.
func rowsOf(lines []report.Line) []*timelineRow {
	var rows []*timelineRow
	intents := map[string]*timelineRow{}
	for _, l := range lines {
		if intent := intents[l.Effect]; intent != nil && l.Kind == entry.CallOutcome {
			intent.addOutcome(l)
			continue
		}
		if routine(l) {
			continue
		}
		row := rowOf(l)
		rows = append(rows, row)
		if l.Kind == entry.CallIntent {
			intents[l.Effect] = row
		}
		// An outcome that follows a doubt gets a row of its own.
		if l.Kind == entry.CallDoubt {
			delete(intents, l.Effect)
		}
	}
	slices.Reverse(rows)
	for i, row := range rows {
		row.NewDay = i == 0 || !sameDay(row.At, rows[i-1].At)
	}
	return rows
}

func sameDay(a, b time.Time) bool { return a.Year() == b.Year() && a.YearDay() == b.YearDay() }

func timelineTab(v *visit, page *runPage) (any, error) {
	read, err := v.api.Timeline(page.ID(), v.number("before"), timelineSize)
	if err != nil {
		return nil, err
	}
	t := timeline{Rows: rowsOf(read.Lines), Entries: read.Entries}
	if n := len(read.Lines); n > 0 {
		t.First = read.Lines[0].Seq
		t.Last = read.Lines[n-1].Seq
	}
	return t, nil
}
