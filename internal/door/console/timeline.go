package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const timelineSize = 200

// moment is one row of a timeline: an entry, with the outcome of a call that it sent.
type moment struct {
	report.Line
	Title, Icon, Tone, Took string
	// Outcome is the state to show beside it.
	Outcome string
	NewDay  bool
}

type timeline struct {
	Moments []*moment
	// First and Last are the entries shown, of Entries in all.
	First, Last, Entries int64
}

// Newer is the `before` of the page after this one.
func (t timeline) Newer() int64 { return t.Last + timelineSize + 1 }

// telling is how a kind of entry is told. One with no tone takes its state's.
type telling struct{ title, icon, tone string }

var tellings = map[entry.Kind]telling{
	entry.RunIssued: {"Issued", "person", "busy"}, entry.RunSignalled: {"Signal received", "", "busy"}, entry.RunStopping: {"Stopping", "", ""},
	entry.RunResumed: {"Resumed", "person", "busy"}, entry.RunEnded: {"Run ended", "", ""}, entry.TreeErased: {"Erased", "", ""},
	entry.RunWaiting: {"Waiting", "", ""}, entry.RunTimed: {"Timer set", "", ""},
	entry.GrantWidened: {"Grant widened", "shield", "odd"}, entry.GrantRenewed: {"Permits renewed", "shield", "good"},
	entry.GrantSuspended: {"Permits suspended", "shield", "warn"}, entry.GrantRevoked: {"Permits revoked", "shield", "bad"},
	entry.GrantAmended: {"Inputs amended", "shield", "warn"}, entry.GrantReceipt: {"Receipt made", "receipt", ""},
	entry.CallDeferred: {"Deferred", "", "warn"}, entry.CredentialIssued: {"Token issued", "shield", ""}, entry.StepLabelled: {"Step labelled", "person", ""},
	entry.CallHeld: {"Held", "", "warn"}, entry.CallDenied: {"Denied", "", "bad"}, entry.CallIntent: {"Sent", "", "busy"},
	entry.CallRedirected: {"Redirected", "", "busy"}, entry.CallDropped: {"Dropped", "", "bad"}, entry.CallDoubt: {"In doubt", "", "odd"},
	entry.CallOutcome: {"Outcome of", "", ""}, entry.CallLate: {"Late outcome of", "", ""}, entry.CallRefunded: {"Charges returned for", "person", ""},
	entry.CallDelivered: {"Answer delivered", "", ""}, entry.CallProbed: {"Probed", "", ""},
	entry.RequestOpened: {"Asked a person", "inbox", "warn"}, entry.RequestAnswered: {"Request", "person", ""}, entry.RequestClosed: {"Request closed", "inbox", ""},
	entry.StepStarted: {"Step started", "", ""}, entry.StepAdmitted: {"Step admitted", "", ""}, entry.StepFaulted: {"Step faulted", "", "bad"}, entry.StepEnded: {"Step ended", "", ""},
	entry.ProcessStarted: {"Process started", "", ""}, entry.ProcessEnded: {"Process ended", "", ""},
}

// routine reports whether an entry says nothing that a person would look for. The replay shows them all.
func routine(l report.Line) bool {
	switch l.Kind {
	case entry.RunTimed, entry.RunWaiting, entry.CallDelivered, entry.CallProbed, entry.StepAdmitted, entry.StepNoted:
		return true
	case entry.StepStarted:
		return l.Summary == ""
	case entry.StepEnded:
		return l.State == tree.Done && l.Summary == ""
	}
	return false
}

func momentOf(l report.Line) *moment {
	told := tellings[l.Kind]
	m := &moment{Line: l, Title: cmp.Or(told.title, label(strings.ReplaceAll(string(l.Kind), ".", " "))), Tone: cmp.Or(told.tone, tone(l.State)), Outcome: l.State}
	switch m.Icon = cmp.Or(told.icon, m.Tone); {
	case l.Kind == entry.RequestAnswered:
		m.Title, m.Outcome = map[bool]string{true: "Approved in part", false: label(l.State)}[l.State == tree.Open], ""
	case l.Kind == entry.RunIssued && l.By == "":
		m.Title, m.Icon, m.Outcome = "Child run started", "runs", ""
	case l.Kind == entry.RequestOpened && l.Effect != "":
		m.Summary, m.Outcome = "", ""
	case l.Kind == entry.GrantReceipt:
		m.Summary, m.Outcome = "", ""
	case l.Kind == entry.CallHeld, l.Kind == entry.CallDenied, l.Kind == entry.CallDoubt, l.Kind == entry.RequestOpened, l.Kind == entry.StepStarted:
		m.Outcome = ""
	}
	return m
}

// moments puts the newest first.
func moments(lines []report.Line) (all []*moment) {
	sent := map[string]*moment{}
	for _, l := range lines {
		if intent := sent[l.Effect]; intent != nil && l.Kind == entry.CallOutcome {
			intent.Outcome, intent.Tone, intent.Icon, intent.Summary, intent.Took = l.State, tone(l.State), tone(l.State), l.Summary, span(l.At.Sub(intent.At))
			continue
		} else if routine(l) {
			continue
		}
		if all = append(all, momentOf(l)); l.Kind == entry.CallIntent {
			sent[l.Effect] = all[len(all)-1]
		} else if l.Kind == entry.CallDoubt {
			delete(sent, l.Effect)
		}
	}
	slices.Reverse(all)
	for i, m := range all {
		m.NewDay = i == 0 || m.At.YearDay() != all[i-1].At.YearDay() || m.At.Year() != all[i-1].At.Year()
	}
	return all
}

func timelineTab(v *visit, page *runPage) (any, error) {
	read, err := ask[wire.Timeline](v, at("GET /runs/%s/timeline?limit=%s&before=%s", page.ID(), strconv.Itoa(timelineSize), strconv.FormatInt(v.number("before"), 10)), nil)
	t := timeline{Moments: moments(read.Lines), Entries: read.Entries}
	if n := len(read.Lines); n > 0 {
		t.First, t.Last = read.Lines[0].Seq, read.Lines[n-1].Seq
	}
	return t, err
}
