package console

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

const runsSize, mostRuns = 50, 2000

type runsPage struct {
	Runs   []ledger.Summary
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
func (p *runPage) Stopped() (n int) {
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
	c.private("GET /runs/{run}/receipt.json", func(v *visit) error {
		signed, err := ask[receipt.Signed](v, at("GET /runs/%s/receipt?permit=%s", v.r.PathValue("run"), v.query("permit")), nil)
		if err != nil {
			return err
		}
		return v.download("receipt-"+signed.Run+".json", signed)
	})
}

func listRuns(v *visit) (err error) {
	page := runsPage{State: v.query("state"), States: []string{tree.Running, tree.Waiting, tree.Done, tree.Failed, tree.Cancelled, tree.Revoked}}
	limit := min(cmp.Or(v.number("limit"), runsSize), mostRuns)
	route := "GET /runs?limit=" + strconv.FormatInt(limit+1, 10)
	if page.State != "" {
		route += at("&state=%s", page.State)
	}
	if page.Runs, err = ask[[]ledger.Summary](v, route, nil); err != nil {
		return err
	}
	if int64(len(page.Runs)) > limit {
		if page.Runs, page.Cut = page.Runs[:limit], limit == mostRuns; !page.Cut {
			page.More = limit * 4
		}
	}
	return v.show("runs", "Runs", page)
}

func (v *visit) run() (*runPage, error) {
	run, err := ask[report.Run](v, at("GET /runs/%s", v.r.PathValue("run")), nil)
	page := &runPage{Run: run}
	if did := v.query("did"); v.query("proof") == v.proof(did) {
		page.Did = deeds[did].Done
	}
	return page, err
}

// proof shows that this session did something to the page's run, so that nobody's link can say "Revoked".
func (v *visit) proof(deed string) string {
	return hex.EncodeToString(v.Key.Sum([]byte(strings.Join([]string{"deed", v.cookie(sessionCookie), v.r.PathValue("run"), deed}, " ")))[:8])
}

func (c *console) tab(pattern, name string, body func(*visit, *runPage) (any, error)) {
	c.private(pattern, func(v *visit) error {
		page, err := v.run()
		if page.Tab = name; err == nil {
			page.Body, err = body(v, page)
		}
		if err != nil {
			return err
		}
		return v.show(name, cmp.Or(page.Purpose, page.ID()), page)
	})
}

// receiptsTab lists the newest first. A child run that ended with its parent is covered by the parent's.
func receiptsTab(v *visit, page *runPage) (any, error) {
	all := slices.Clone(page.Receipts)
	if all == nil && !page.Erased {
		if signed, err := ask[receipt.Signed](v, at("GET /runs/%s/receipt", page.ID()), nil); err == nil {
			all = append(all, signed.Receipt)
		} else if wire.ErrorOf(err).Status >= 500 {
			return nil, err
		}
	}
	slices.Reverse(all)
	return all, nil
}
