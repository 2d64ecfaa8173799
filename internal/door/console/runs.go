package console

import (
	"cmp"
	"net/http"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/ledger/index"
	"behest/internal/record/receipt"
)

// A list has runsSize runs at first, and can be made longer up to mostRuns.
const (
	runsSize = 50
	mostRuns = 2000
)

type runsPage struct {
	Runs   []index.Summary
	State  string
	States []string
	// More is the length of a longer list, if there is one to be had. Cut means that there are more than any list holds.
	More int64
	Cut  bool
}

// runPage is the head of each of a run's tabs, and the body of one.
type runPage struct {
	report.Run
	Tab  string
	Body any
	// Did is what the reader has just done.
	Did string
}

// ID is the run's.
func (p *runPage) ID() string { return p.Run.Run }

// Stopped counts the permits that wait for a renewal.
func (p *runPage) Stopped() int {
	n := 0
	for _, permit := range p.Permits {
		if permit.State == grant.Suspended || permit.State == grant.Expired {
			n++
		}
	}
	return n
}

func (p *runPage) Meters() []report.Meter { return inUse(p.Budget) }

// inUse lists the meters that have a limit or have been charged.
func inUse(budget []report.Meter) []report.Meter {
	return slices.DeleteFunc(slices.Clone(budget), func(m report.Meter) bool { return m.Max == "" && m.Spent == "0" })
}

func (c *console) runRoutes() {
	c.private("GET /runs", listRuns)
	c.tab("GET /runs/{run}", "timeline", timelineTab)
	c.tab("GET /runs/{run}/replay", "replay", replayTab)
	c.tab("GET /runs/{run}/permits", "permits", func(*visit, *runPage) (any, error) { return nil, nil })
	c.tab("GET /runs/{run}/receipts", "receipts", receiptsTab)
	c.tab("GET /runs/{run}/files", "files", filesTab)
	c.tab("GET /runs/{run}/changes", "changes", changesTab)
	c.private("GET /runs/{run}/bytes/{digest}", downloadBytes)
	c.private("GET /runs/{run}/receipt.json", func(v *visit) error {
		signed, err := v.api.Receipt(v.r.PathValue("run"), v.query("permit"))
		if err != nil {
			return err
		}
		return v.download("receipt-"+signed.Run+".json", signed)
	})
}

func listRuns(v *visit) error {
	state := v.query("state")
	limit := min(cmp.Or(v.number("limit"), runsSize), mostRuns)
	// One more is read than is listed, to learn whether there are more.
	runs, err := v.api.Runs(client.RunFilter{State: state, Limit: int(limit) + 1})
	if err != nil {
		return err
	}
	page := runsPage{Runs: runs, State: state, States: []string{"running", "waiting", "done", "failed", "cancelled", "revoked"}}
	if int64(len(runs)) > limit {
		page.Runs = runs[:limit]
		page.Cut = limit == mostRuns
		if !page.Cut {
			page.More = limit * 4
		}
	}
	return v.show("runs", "Runs", page)
}

// run reads the run that the address names.
func (v *visit) run() (*runPage, error) {
	run, err := v.api.Run(v.r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	page := &runPage{Run: run}
	if did := v.query("did"); v.query("proof") == v.proof(did) {
		page.Did = actions[did].Done
	}
	return page, nil
}

// tab adds one of a run's tabs. Its name is also that of its template.
func (c *console) tab(pattern, name string, body func(*visit, *runPage) (any, error)) {
	c.private(pattern, func(v *visit) error {
		page, err := v.run()
		if err != nil {
			return err
		}
		page.Tab = name
		page.Body, err = body(v, page)
		if err != nil {
			return err
		}
		return v.show(name, cmp.Or(page.Purpose, page.ID()), page)
	})
}

// receiptsTab lists the newest first.
func receiptsTab(v *visit, page *runPage) (any, error) {
	all := slices.Clone(page.Receipts)
	slices.Reverse(all)
	if all != nil || page.Erased {
		return all, nil
	}
	// A child run that ended with its parent is covered by the parent's receipt. A refusal means that there is none yet.
	signed, err := v.api.Receipt(page.ID(), "")
	if err == nil {
		return []receipt.Receipt{signed.Receipt}, nil
	}
	if wire.ErrorOf(err).Status >= http.StatusInternalServerError {
		return nil, err
	}
	return all, nil
}
