package stats

import (
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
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
	days    map[int64]sums
	answers []answer
	trees   map[string]*unfinished
}

type answer struct {
	day    int64
	waited time.Duration
}

// unfinished is what a tree's later entries need of its earlier ones.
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

func (b *batch) count(r *ledger.Record) error {
	u, day, one := b.trees[r.Tree], dayOf(r.At), value.Int(1)
	if kind := u.unasked(&r.Entry); kind != "" && !r.At.Equal(u.Acted) {
		u.Acted = r.At
		b.add(day, byOperator+kind, one)
	}
	switch r.Kind {
	case entry.RunIssued, entry.RunResumed, entry.RunEnded:
		b.countRun(u, &r.Entry)
	case entry.RequestOpened:
		u.Requests[r.Request] = request{r.State, r.At}
		b.add(day, bySystem+r.State, one)
	case entry.RequestAnswered:
		if u.Acted = r.At; r.State != tree.Open {
			b.answers = append(b.answers, answer{day, r.At.Sub(u.Requests[r.Request].Opened)})
			delete(u.Requests, r.Request)
		}
	case entry.RequestClosed:
		delete(u.Requests, r.Request)
	case entry.CallIntent:
		return b.charge(u, r)
	case entry.CallOutcome, entry.CallDeferred:
		return b.refund(u, r)
	case entry.CallRefunded:
		returned, err := charges(r.Payload, "charges")
		b.spend(dayOf(gjson.GetBytes(r.Payload, "sent").Time()), returned, -1)
		return err
	case entry.CallLate:
		again, err := charges(r.Payload, "recharged.charges")
		b.spend(day, again, 1)
		return err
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
	day, sign := dayOf(e.At), map[bool]int64{true: 1, false: -1}[u.Live]
	b.add(day, live, value.Int(sign))
	b.add(day, lived, value.Int(sign*restOfDay(e.At)))
	if e.Kind == entry.RunIssued {
		b.add(day, issued, value.Int(1))
	}
}

var commands = map[entry.Kind]string{entry.GrantSuspended: "suspend", entry.GrantRenewed: "renew", entry.GrantAmended: "amend", entry.GrantWidened: "widen",
	entry.GrantRevoked: "revoke", entry.RunResumed: "resume", entry.CallOutcome: "settle", entry.HomeEvent: "account_event"}

// unasked names what a person did in an entry, unless the system asked for it or it is no intervention.
func (u *unfinished) unasked(e *entry.Entry) string {
	if e.By == "" || e.Request != "" {
		return ""
	}
	switch e.Kind {
	case entry.RunStopping, entry.RunEnded:
		// A run's children end before it does, and are cancelled even when it is finished.
		if e.Run == entry.RunID(e.Tree) || e.State == tree.Revoked {
			return map[string]string{tree.Cancelled: "cancel", tree.Revoked: "revoke"}[e.State]
		}
	case entry.GrantRenewed:
		for _, r := range u.Requests {
			if r.Kind == entry.Renewal {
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

// spend adds charges to a day's sums or, with a sign of -1, takes them off.
func (b *batch) spend(day int64, charged []operation.Charge, sign int) {
	for _, c := range charged {
		amount := c.Amount
		if sign < 0 {
			amount = value.Int(0).Sub(amount)
		}
		b.add(day, spent+c.Meter, amount)
	}
}

func (b *batch) charge(u *unfinished, r *ledger.Record) error {
	before, resent := u.Calls[r.Effect]
	if resent && !gjson.GetBytes(r.Payload, "afresh").Bool() {
		return nil
	}
	charged, err := charges(r.Payload, "charges")
	sent := call{Day: dayOf(r.At), Charges: charged}
	if resent {
		sent.Earlier = before.Earlier
		sent.Earlier = append(sent.Earlier, call{Day: before.Day, Charges: before.Charges})
	}
	u.Calls[r.Effect] = sent
	b.spend(sent.Day, charged, 1)
	if r.Payload == nil {
		b.add(sent.Day, uncounted, value.Int(1))
	}
	return err
}

func (b *batch) refund(u *unfinished, r *ledger.Record) error {
	sent := u.Calls[r.Effect]
	delete(u.Calls, r.Effect)
	if r.Kind == entry.CallDeferred {
		if !gjson.GetBytes(r.Payload, "kept").Bool() {
			b.spend(sent.Day, sent.Charges, -1)
		}
		return nil
	}
	if r.State != tree.Failed || !gjson.GetBytes(r.Payload, "void").Bool() {
		unused, err := charges(r.Payload, "unused")
		b.spend(sent.Day, unused, -1)
		return err
	}
	b.spend(sent.Day, sent.Charges, -1)
	if r.By != "" {
		for _, earlier := range sent.Earlier {
			b.spend(earlier.Day, earlier.Charges, -1)
		}
	}
	return nil
}
