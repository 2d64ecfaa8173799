package stats

import (
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// The names of a day's sums. Those that end in a colon are followed by a kind or a meter.
const (
	issued = "issued"
	// live is the runs begun less the runs ended. Lived adds the milliseconds from each beginning to
	// midnight and takes off those from each end, so no day needs a write for a run that merely goes on.
	live       = "live"
	lived      = "lived"
	uncounted  = "uncounted"
	bySystem   = "system:"
	byOperator = "operator:"
	spent      = "spent:"
)

const dayLength = 24 * time.Hour

func dayOf(t time.Time) int64     { return t.UnixMilli() / dayLength.Milliseconds() }
func startOf(day int64) time.Time { return time.UnixMilli(day * dayLength.Milliseconds()).UTC() }
func restOfDay(t time.Time) int64 { return startOf(dayOf(t)+1).UnixMilli() - t.UnixMilli() }

// batch is what some entries add.
type batch struct {
	stored  store.Querier
	days    map[int64]sums
	answers []answer
	trees   map[string]*unfinished
}

type answer struct {
	day    int64
	waited time.Duration
}

// unfinished is what a tree's later entries need of its earlier ones. It is stored as JSON, under the names of its fields.
type unfinished struct {
	Live     bool
	Requests map[string]request
	Calls    map[string]call
	// Acted is when a person last acted. All the entries of one command have the same time.
	Acted  time.Time
	stored bool
}

type request struct {
	Kind   string
	Opened time.Time
}

// call is an intent with no outcome. What it returns is taken off the day on which it was charged.
type call struct {
	Day     int64
	Charges []operation.Charge
	// Earlier holds its sends that were charged before this one.
	Earlier []call `json:",omitempty"`
}

func (b *batch) add(day int64, name string, amount value.Decimal) {
	if b.days[day] == nil {
		b.days[day] = sums{}
	}
	b.days[day].add(name, amount)
}

// Add counts an entry.
func (b *batch) Add(e *entry.Entry, payload []byte) error {
	u, err := b.unfinishedOf(e.Tree)
	if err != nil {
		return err
	}
	day := dayOf(e.At)
	if kind := u.unasked(e); kind != "" && !e.At.Equal(u.Acted) {
		u.Acted = e.At
		b.add(day, byOperator+kind, value.Int(1))
	}
	switch e.Kind {
	case entry.RunIssued, entry.RunResumed, entry.RunEnded:
		b.countRun(u, e)
	case entry.RequestOpened:
		u.Requests[e.Request] = request{Kind: e.State, Opened: e.At}
		b.add(day, bySystem+e.State, value.Int(1))
	case entry.RequestAnswered:
		u.Acted = e.At
		if e.State != string(tree.RequestOpen) {
			b.answers = append(b.answers, answer{day: day, waited: e.At.Sub(u.Requests[e.Request].Opened)})
			delete(u.Requests, e.Request)
		}
	case entry.RequestClosed:
		delete(u.Requests, e.Request)
	case entry.CallIntent:
		return b.charge(u, e, payload)
	case entry.CallOutcome, entry.CallDeferred:
		return b.refund(u, e, payload)
	case entry.CallRefunded:
		returned, err := charges(payload, "charges")
		if err != nil {
			return err
		}
		b.giveBack(dayOf(gjson.GetBytes(payload, "sent").Time()), returned)
	case entry.CallLate:
		again, err := charges(payload, "recharged.charges")
		if err != nil {
			return err
		}
		b.spend(day, again)
	case entry.TreeErased:
		clear(u.Calls)
	}
	return nil
}

// countRun passes over the second end of a failed run that is then revoked.
func (b *batch) countRun(u *unfinished, e *entry.Entry) {
	if e.Run != entry.RunID(e.Tree) || u.Live == (e.Kind != entry.RunEnded) {
		return
	}
	u.Live = !u.Live
	sign := int64(-1)
	if u.Live {
		sign = 1
	}
	day := dayOf(e.At)
	b.add(day, live, value.Int(sign))
	b.add(day, lived, value.Int(sign*restOfDay(e.At)))
	if e.Kind == entry.RunIssued {
		b.add(day, issued, value.Int(1))
	}
}

// commands names what a person did, by the kind of entry that it left.
var commands = map[entry.Kind]string{
	entry.GrantSuspended: "suspend",
	entry.GrantRenewed:   "renew",
	entry.GrantAmended:   "amend",
	entry.GrantWidened:   "widen",
	entry.GrantRevoked:   "revoke",
	entry.RunResumed:     "resume",
	entry.CallOutcome:    "settle",
	entry.HomeEvent:      "account_event",
}

// unasked names what a person did in an entry, unless the system asked for it or it is no intervention.
func (u *unfinished) unasked(e *entry.Entry) string {
	if e.By == "" || e.Request != "" {
		return ""
	}
	switch e.Kind {
	case entry.RunStopping, entry.RunEnded:
		// A run's children end before it does, and are cancelled even when it is finished.
		if e.State == string(tree.RunRevoked) {
			return "revoke"
		}
		if e.State == string(tree.RunCancelled) && e.Run == entry.RunID(e.Tree) {
			return "cancel"
		}
	case entry.GrantRenewed:
		for _, r := range u.Requests {
			if r.Kind == string(entry.AskRenewal) {
				return ""
			}
		}
	}
	return commands[e.Kind]
}

// charges reads one field of a payload, which may be megabytes long.
func charges(payload []byte, field string) (all []operation.Charge, err error) {
	if found := gjson.GetBytes(payload, field); found.Exists() {
		err = value.Decode([]byte(found.Raw), &all)
	}
	return all, err
}

func (b *batch) spend(day int64, charged []operation.Charge) {
	for _, c := range charged {
		b.add(day, spent+c.Meter, c.Amount)
	}
}

func (b *batch) giveBack(day int64, charged []operation.Charge) {
	for _, c := range charged {
		b.add(day, spent+c.Meter, value.Int(0).Sub(c.Amount))
	}
}

// charge counts an intent, unless it is a resend of a call that is already charged.
func (b *batch) charge(u *unfinished, e *entry.Entry, payload []byte) error {
	before, resent := u.Calls[e.Effect]
	if resent && !gjson.GetBytes(payload, "afresh").Bool() {
		return nil
	}
	charged, err := charges(payload, "charges")
	if err != nil {
		return err
	}
	sent := call{Day: dayOf(e.At), Charges: charged}
	if resent {
		sent.Earlier = before.Earlier
		sent.Earlier = append(sent.Earlier, call{Day: before.Day, Charges: before.Charges})
	}
	u.Calls[e.Effect] = sent
	b.spend(sent.Day, charged)
	if payload == nil {
		b.add(sent.Day, uncounted, value.Int(1))
	}
	return nil
}

// refund takes off what an outcome or a deferral returns.
func (b *batch) refund(u *unfinished, e *entry.Entry, payload []byte) error {
	sent := u.Calls[e.Effect]
	delete(u.Calls, e.Effect)
	if e.Kind == entry.CallDeferred {
		if !gjson.GetBytes(payload, "kept").Bool() {
			b.giveBack(sent.Day, sent.Charges)
		}
		return nil
	}
	if e.State != string(tree.EffectFailed) || !gjson.GetBytes(payload, "void").Bool() {
		unused, err := charges(payload, "unused")
		if err != nil {
			return err
		}
		b.giveBack(sent.Day, unused)
		return nil
	}
	b.giveBack(sent.Day, sent.Charges)
	if e.By != "" {
		for _, earlier := range sent.Earlier {
			b.giveBack(earlier.Day, earlier.Charges)
		}
	}
	return nil
}
