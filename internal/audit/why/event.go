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

// eventNames gives the What of an event, by the kind of its entry.
var eventNames = map[entry.Kind]string{
	entry.CallHeld:        "held",
	entry.CallDenied:      "denied",
	entry.CallDropped:     "dropped",
	entry.CallIntent:      "sent",
	entry.CallRedirected:  "redirected",
	entry.CallDeferred:    "deferred",
	entry.CallDoubt:       "doubt",
	entry.CallOutcome:     "outcome",
	entry.CallLate:        "late_outcome",
	entry.CallRefunded:    "refunded",
	entry.RequestOpened:   "asked",
	entry.RequestAnswered: "answered",
	entry.RequestClosed:   "closed",
	entry.RunIssued:       "started",
	entry.RunEnded:        "ended",
}

// history lists the entries about an effect, its requests, and the end of a run that carries it out.
func (rd *reading) history(effect string) []*entry.Entry {
	all := slices.Clone(rd.about(effect))
	for _, e := range rd.about(effect) {
		switch e.Kind {
		case entry.RequestOpened:
			all = append(all, rd.about(e.Request)...)
		case entry.RunIssued:
			all = append(all, rd.about(e.Run)...)
		}
	}
	slices.SortFunc(all, func(a, b *entry.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.Compact(all)
}

// events says what came of the effect that begins at an entry.
func (rd *reading) events(begun *entry.Entry, frames []Frame) []Event {
	all := rd.consequences(begun, frames)
	sent := false
	for _, e := range rd.history(begun.Effect) {
		event := Event{
			Entry:   e.Seq,
			At:      e.At,
			What:    eventNames[e.Kind],
			State:   e.State,
			Codes:   e.Codes,
			By:      e.By,
			Request: e.Request,
			Summary: rd.summary(e),
		}
		if e.Kind == entry.CallIntent {
			if sent {
				event.What = "resent"
			}
			sent = true
		}
		if event.What != "" {
			all = append(all, event)
		}
	}
	slices.SortFunc(all, func(a, b Event) int { return cmp.Compare(a.Entry, b.Entry) })
	if len(all) > maxEvents {
		all = slices.Delete(all, maxEvents/2, len(all)-maxEvents/2)
		rd.truncated = true
	}
	return all
}

func (rd *reading) summary(e *entry.Entry) string {
	line, err := report.OfRecord(rd.record(e, rd.cache.ledger.Outlines))
	rd.fail(err)
	switch {
	case rd.erased:
		return ""
	case e.Kind == entry.CallRedirected:
		return strings.TrimSpace(line.Args + " " + line.Summary)
	case e.Kind != entry.CallOutcome && e.Kind != entry.CallLate:
		return line.Summary
	}
	outcome := wholePayload[entry.Outcome](rd, e)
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

// consequences lists what was done because of an effect: reads to verify it, an offered Act's calls, and compensations.
func (rd *reading) consequences(begun *entry.Entry, frames []Frame) (all []Event) {
	doubt := first(rd.about(begun.Effect), entry.CallDoubt)
	undoing := rd.compensations(begun, frames)
	places := map[uint32]bool{}
	for p := range undoing {
		places[hash(p)] = true
	}
	run, outside := hash(begun.Run), hash(place{begun.Run, ""})
	mayFollow := func(m *mark) bool {
		return places[m.place] || m.begins && (begun.Kind == entry.RunIssued && m.run == run || doubt != nil && m.place == outside)
	}
	for _, seq := range rd.find(begun.Seq, mayFollow) {
		e := rd.entry(seq)
		event := Event{Entry: e.Seq, At: e.At, Effect: e.Effect, Op: e.Op, State: e.State}
		switch undoes := undoing[place{e.Run, e.Step}]; {
		case undoes && (rd.begins(e) || e.Kind == entry.StepEnded):
			event.What = "compensation"
			event.Step = e.Step
		case !rd.begins(e):
			continue
		case begun.Kind == entry.RunIssued && e.Run == begun.Run:
			event.What = "call"
		case doubt != nil && e.Seq > doubt.Seq && e.Run == begun.Run && e.Step == "" && rd.verifies(e) == begun.Effect:
			event.What = "verification"
		default:
			continue
		}
		if e.Effect != "" {
			event.State = rd.state(e.Effect)
		} else {
			event.Summary = rd.summary(e)
		}
		all = append(all, event)
	}
	return all
}

// compensations gives the steps that would undo an effect: that of its own attempt, and those of the steps around it.
func (rd *reading) compensations(begun *entry.Entry, frames []Frame) map[place]bool {
	undoing := map[place]bool{}
	for _, frame := range frames {
		for path := frame.Step; path != ""; path = tree.ParentPath(path) {
			undoing[place{frame.Run, path + ".(compensate)"}] = true
		}
	}
	if begun.Step != "" {
		if n := payload[entry.Started](rd, rd.attempt(begun)[0]).Attempt; n > 0 {
			delete(undoing, place{begun.Run, begun.Step + ".(compensate)"})
			undoing[place{begun.Run, fmt.Sprintf("%s.(compensate %d)", begun.Step, n+1)}] = true
		}
	}
	delete(undoing, place{begun.Run, begun.Step})
	return undoing
}
