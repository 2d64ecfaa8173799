package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

var happenings = map[entry.Kind]string{
	entry.CallHeld: "held", entry.CallDenied: "denied", entry.CallDropped: "dropped", entry.CallIntent: "sent", entry.CallRedirected: "redirected",
	entry.CallDeferred: "deferred", entry.CallDoubt: "doubt", entry.CallOutcome: "outcome", entry.CallLate: "late_outcome", entry.CallRefunded: "refunded",
	entry.RequestOpened: "asked", entry.RequestAnswered: "answered", entry.RequestClosed: "closed", entry.RunIssued: "started", entry.RunEnded: "ended",
}

// history lists the entries about an effect, its requests, and the end of a run that carries it out.
func (b *book) history(effect string) []*entry.Entry {
	all := slices.Clone(b.about[effect])
	for _, e := range b.about[effect] {
		switch e.Kind {
		case entry.RequestOpened:
			all = append(all, b.about[e.Request]...)
		case entry.RunIssued:
			all = append(all, b.about[e.Run]...)
		}
	}
	slices.SortFunc(all, func(a, b *entry.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.Compact(all)
}

// events says what came of the effect that begins at an entry.
func (b *book) events(begun *entry.Entry, frames []Frame) []Event {
	all, sent := b.sequels(begun, frames), false
	for _, e := range b.history(begun.Effect) {
		event := Event{Entry: e.Seq, At: e.At, What: happenings[e.Kind], State: e.State, Codes: e.Codes, By: e.By, Request: e.Request, Summary: b.summary(e)}
		if e.Kind == entry.CallIntent && sent {
			event.What = "resent"
		}
		if sent = sent || e.Kind == entry.CallIntent; event.What != "" {
			all = append(all, event)
		}
	}
	slices.SortFunc(all, func(a, b Event) int { return cmp.Compare(a.Entry, b.Entry) })
	if len(all) > maxEvents {
		all, b.truncated = slices.Delete(all, maxEvents/2, len(all)-maxEvents/2), true
	}
	return all
}

func (b *book) summary(e *entry.Entry) string {
	line, err := report.OfRecord(b.record(e))
	switch b.err = cmp.Or(b.err, err); {
	case b.erased:
		return ""
	case e.Kind == entry.CallRedirected:
		return strings.TrimSpace(line.Args + " " + line.Summary)
	case e.Kind != entry.CallOutcome && e.Kind != entry.CallLate:
		return line.Summary
	}
	outcome := payload[entry.Outcome](b, e)
	summary := cmp.Or(line.Summary, value.Brief(outcome.Result.Fields()))
	switch {
	case outcome.VerifiedBy != "":
		return "verified by " + outcome.VerifiedBy + ": " + summary
	case outcome.Void:
		return "known not to have happened: " + summary
	case outcome.Recharged != nil:
		return "it did happen, and was charged again: " + summary
	}
	return summary
}

// sequels lists what was done because of an effect: reads to verify it, an offered Act's calls, and compensations.
func (b *book) sequels(begun *entry.Entry, frames []Frame) (all []Event) {
	doubt, undoing := first(b.about[begun.Effect], entry.CallDoubt), b.compensations(begun, frames)
	for _, e := range b.entries[begun.Seq:] {
		event := Event{Entry: e.Seq, At: e.At, Effect: e.Effect, Op: e.Op, State: e.State}
		switch undoes := undoing[place{e.Run, e.Step}]; {
		case undoes && (b.begins(e) || e.Kind == entry.StepEnded):
			event.What, event.Step = "compensation", e.Step
		case !b.begins(e):
			continue
		case begun.Kind == entry.RunIssued && e.Run == begun.Run:
			event.What = "call"
		case doubt != nil && e.Seq > doubt.Seq && e.Run == begun.Run && e.Step == "" && b.verifies(e.Effect) == begun.Effect:
			event.What = "verification"
		default:
			continue
		}
		if e.Effect != "" {
			event.State = b.state(e.Effect)
		} else {
			event.Summary = b.summary(e)
		}
		all = append(all, event)
	}
	return all
}

// compensations gives the steps that would undo an effect: that of its own attempt, and those of the steps around it.
func (b *book) compensations(begun *entry.Entry, frames []Frame) map[place]bool {
	undoing := map[place]bool{}
	for _, frame := range frames {
		for path := frame.Step; path != ""; path = tree.Around(path) {
			undoing[place{frame.Run, path + ".(compensate)"}] = true
		}
	}
	if begun.Step != "" {
		if n := payload[entry.Started](b, b.attempt(begun)[0]).Attempt; n > 0 {
			delete(undoing, place{begun.Run, begun.Step + ".(compensate)"})
			undoing[place{begun.Run, fmt.Sprintf("%s.(compensate %d)", begun.Step, n+1)}] = true
		}
	}
	delete(undoing, place{begun.Run, begun.Step})
	return undoing
}
