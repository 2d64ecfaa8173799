// Package receipt is the evidence that access ended. The ledger holds findings, one for each
// thing that was looked at; [Of] sums them up as one row for each path by which access could outlive a grant.
package receipt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"behest/internal/record/entry"
)

// The paths.
const (
	Grant       = "grant"
	Delegated   = "delegated"
	Queued      = "queued"
	Scheduled   = "scheduled"
	InFlight    = "in_flight"
	Sandboxes   = "sandboxes"
	Cached      = "cached_credentials"
	Provider    = "provider"
	Probe       = "probe"
	OtherGrants = "other_grants"
	Connections = "connections"
	Results     = "results"
)

// The results.
const (
	None       = "none"
	Stopped    = "stopped"
	NotChecked = "not_checked"
	Open       = "open"
	Failed     = "failed"
)

// results has the worst last. A path has that of its worst finding.
var results = []string{None, Stopped, NotChecked, Open, Failed}

// paths gives, in order, what it means that one has no finding. The last two have one unless the receipt
// was made by a version that did not look there, and such a receipt has no row for them.
var paths = []struct{ name, empty string }{
	{Grant, "it had no permits"},
	{Delegated, "no child run was under way"},
	{Queued, "no call was held, and no request open"},
	{Scheduled, "no timer or signal was awaited"},
	{InFlight, "every call that was sent had its outcome"},
	{Sandboxes, "no process was running"},
	{Cached, "Behest held no credential for this grant alone"},
	{Provider, "its connectors are built in, and use no credential"},
	{Probe, "it had no operation to try"},
	{OtherGrants, "no other live run names its connectors"},
	{Connections, ""},
	{Results, ""},
}

// Receipt is where each path stands.
type Receipt struct {
	Run     string    `json:"run"`
	Number  int       `json:"number" doc:"Counts the receipts of the run's tree. It is 0 while a revoked run still compensates."`
	Permits []string  `json:"permits,omitempty" doc:"Absent where it is about the whole grant."`
	Cause   string    `json:"cause" enum:"revoked,abandoned,completed,failed,cancelled"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at"`
	Paths   []Path    `json:"paths"`
	Retry   time.Time `json:"retry_at,omitzero" doc:"When a provider is next asked."`
}

// Path is one row of a receipt.
type Path struct {
	Path     string          `json:"path" enum:"grant,delegated,queued,scheduled,in_flight,sandboxes,cached_credentials,provider,probe,other_grants,connections,results"`
	Result   string          `json:"result" enum:"stopped,none,open,not_checked,failed"`
	Detail   string          `json:"detail"`
	Ops      []string        `json:"ops,omitempty" doc:"The operations that were tested, held or in flight."`
	At       time.Time       `json:"at"`
	Findings []entry.Finding `json:"findings,omitempty"`
}

// Signed is a receipt with its proof.
type Signed struct {
	Receipt
	Note      string `json:"signed,omitempty" doc:"A signed note that holds the other fields as JSON."`
	PublicKey string `json:"public_key,omitempty"`
}

// detailed is how many findings a row's detail quotes.
const detailed = 5

// Of sums up a receipt's findings.
func Of(r *entry.Receipt) Receipt {
	sum := Receipt{Run: r.Run, Number: r.Number, Permits: r.Permits, Cause: r.Cause, By: r.By, At: r.At, Retry: r.Retry}
	for _, path := range paths {
		row := Path{Path: path.name, Result: None, At: r.At}
		row.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f entry.Finding) bool { return f.Path != row.Path })
		if len(row.Findings) == 0 && path.empty == "" {
			continue
		}
		slices.SortStableFunc(row.Findings, worstFirst)
		var details []string
		for i, f := range row.Findings {
			details = append(details, f.Detail)
			if i == 0 {
				row.Result = f.Result
			}
			if f.At.After(row.At) {
				row.At = f.At
			}
			if f.Op != "" && !slices.Contains(row.Ops, f.Op) {
				row.Ops = append(row.Ops, f.Op)
			}
		}
		row.Detail = cmp.Or(Some(details, "; "), path.empty)
		sum.Paths = append(sum.Paths, row)
	}
	return sum
}

func worstFirst(a, b entry.Finding) int {
	return slices.Index(results, b.Result) - slices.Index(results, a.Result)
}

// Some joins the first few of a list.
func Some(items []string, separator string) string {
	if len(items) > detailed {
		items = append(items[:detailed:detailed], "and more")
	}
	return strings.Join(items, separator)
}

// Codes is each path's result, for the part of an entry that outlasts erasure.
func Codes(r *entry.Receipt) (codes []string) {
	for _, row := range Of(r).Paths {
		codes = append(codes, row.Path+"="+row.Result)
	}
	return codes
}

// Unfinished stands for the receipt of a run that is revoked once its compensations have run.
func Unfinished(run string, now time.Time) Receipt {
	r := &entry.Receipt{Run: run, Cause: "revoked", At: now}
	for _, path := range paths {
		r.Findings = append(r.Findings, entry.Finding{Path: path.name, Result: NotChecked, Detail: "the run has not ended", At: now})
	}
	r.Findings[0].Result = Open
	r.Findings[0].Detail = "it begins nothing but compensations, and is revoked once they have run"
	return Of(r)
}

// Put sets a finding in a receipt that is not yet in the ledger, in place of any about the same thing.
func Put(r *entry.Receipt, f entry.Finding) {
	if i := slices.IndexFunc(r.Findings, func(old entry.Finding) bool { return old.Path == f.Path && old.About == f.About }); i >= 0 {
		r.Findings[i] = f
	} else {
		r.Findings = append(r.Findings, f)
	}
}

// Draft is a copy of a recorded receipt, to change.
func Draft(r *entry.Receipt) *entry.Receipt {
	draft := *r
	draft.Findings = slices.Clone(r.Findings)
	return &draft
}
