// Package gatetest wires the gate and the parts around it to a real ledger and a witness, with no server and no door.
// Start at [New].
package gatetest

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/auth/project"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/gate/receipt"
	"behest/internal/gate/recheck"
	"behest/internal/gate/request"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
	"behest/internal/run/folders"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
	"behest/internal/upstream"
)

// The people of a home. The operator's file gives the role clerk its meaning.
var (
	Owner = people.Person{Name: "olga", Role: "owner"}
	Clerk = people.Person{Name: "kim", Role: "clerk"}
)

// Home is one node, whose only connector is the witness, under the name bank.
type Home struct {
	Bank      *Witness
	Store     *store.Store
	Ledger    *ledger.Ledger
	Upstreams *upstream.Registry
	Limits    *limit.Limiter
	Gate      *gate.Gate
	Requests  *request.Inbox
	Receipts  *receipt.Keeper
	Runs      *run.Coordinator
	// PanicNext has the next decision of a call meet a panic.
	PanicNext atomic.Bool

	t      *testing.T
	handle *upstream.Handle
	set    atomic.Pointer[upstream.Set]
	// ahead is how far the clock has been moved.
	ahead atomic.Int64
}

// New makes a home with an operator's file. No alarm rings in it, but for [Home.Pass].
func New(t *testing.T, operatorFile string) *Home {
	t.Helper()
	h := &Home{t: t, Bank: newWitness()}
	h.handle = &upstream.Handle{Connector: h.Bank}
	h.Configure(operatorFile)
	h.openLedger()
	h.openGate()
	return h
}

func (h *Home) openLedger() {
	ctx := h.t.Context()
	master := keys.NewMaster()
	var err error
	h.Store, err = store.Open(ctx, storetest.Database(h.t), time.Minute)
	h.Must(err)
	h.t.Cleanup(func() { h.Must(h.Store.Close()) })
	now := func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	h.Ledger, err = ledger.Open(ctx, h.Store, master.Ledger(), now)
	h.Must(err)
	registry := people.New(h.Store, h.Ledger, master.For("run tokens"))
	h.Must(registry.Add(ctx, "", Owner, people.NewToken()))
	h.Must(registry.Add(ctx, Owner.Name, Clerk, people.NewToken()))
}

func (h *Home) openGate() {
	scrub := func(text string) string { return text }
	background := gate.NewBackground()
	h.Upstreams = upstream.New(upstream.Parts{Ledger: h.Ledger, Store: h.Store, Current: h.set.Load, Scrub: scrub, Background: background})
	h.Limits = limit.New(limit.Parts{Store: h.Store, Now: h.Ledger.Now, GaveWay: h.Upstreams.GaveWay, Life: background.Context()})
	budget := inflight.New(inflight.DefaultMemory, runtime.GOMAXPROCS(0))
	h.Gate = gate.New(gate.Parts{
		Ledger:     h.Ledger,
		Upstreams:  h.Upstreams,
		Limits:     h.Limits,
		Access:     recheck.New(h.Ledger, h.Upstreams),
		Background: background,
		Budget:     budget,
		Above:      above{h},
		Scrub:      scrub,
	})
	projects := project.NewStore(h.Store, h.Ledger, keys.New())
	h.Requests = request.New(request.Parts{Ledger: h.Ledger, Gate: h.Gate, Upstreams: h.Upstreams, Limits: h.Limits, Projects: projects})
	h.Receipts = receipt.New(receipt.Parts{
		Ledger:     h.Ledger,
		Gate:       h.Gate,
		Upstreams:  h.Upstreams,
		Background: background,
		Tokens:     noTokens{},
		Scrub:      scrub,
	})
	copies := folders.New(folders.Parts{
		Dir:       h.t.TempDir(),
		Ledger:    h.Ledger,
		Gate:      h.Gate,
		Upstreams: h.Upstreams,
		Hidden:    func() []string { return nil },
		Scrub:     scrub,
		URL:       func() string { return "" },
	})
	h.Runs = run.New(run.Parts{
		Ledger:    h.Ledger,
		Gate:      h.Gate,
		Upstreams: h.Upstreams,
		Limits:    h.Limits,
		Budget:    budget,
		Receipts:  h.Receipts,
		Projects:  projects,
		Folders:   copies,
		Scrub:     scrub,
		Host:      run.Host{Forget: func(*store.Tx, string) (int, bool, error) { return 0, false, nil }},
	})
	h.t.Cleanup(func() {
		h.Runs.Close()
		copies.Close()
		h.Bank.Release()
		h.Gate.Close(time.Minute)
	})
}

// Configure puts another operator's file in force.
func (h *Home) Configure(operatorFile string) {
	h.t.Helper()
	loaded, err := config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(operatorFile)}, "/home")
	h.Must(err)
	inForce := func(set *upstream.Set, _ string) error {
		if h.PanicNext.Swap(false) {
			panic("a bug")
		}
		if set != h.set.Load() {
			return upstream.ErrOutdated
		}
		return nil
	}
	handles := map[string]*upstream.Handle{}
	if loaded.HasConnector("bank") {
		handles["bank"] = h.handle
	}
	h.set.Store(upstream.NewSet(loaded, handles, nil, inForce))
}

// Must ends the test on an error.
func (h *Home) Must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Order is an order of a task's text.
func Order(task string) run.Order {
	return run.Order{Task: source.File{Path: "/tasks/task.yaml", Text: []byte("purpose: A test\n" + task)}}
}

// Open issues a task for an agent, in the clerk's name, and gives its run.
func (h *Home) Open(task string) string {
	h.t.Helper()
	order := Order(task)
	order.ForAgent = true
	id, err := h.Runs.Issue(h.t.Context(), Clerk, order)
	h.Must(err)
	return id
}

// Call makes an agent's call. It waits for an outcome, and not for a person.
func (h *Home) Call(run, op, args string) gate.Reply {
	return h.Gate.Call(h.t.Context(), gate.Call{Run: run, Op: op, Args: []byte(args), Hold: new(time.Duration)})
}

// Pass moves the clock, and does all that is then due.
func (h *Home) Pass(d time.Duration) {
	h.t.Helper()
	h.ahead.Add(int64(d))
	h.Must(h.Upstreams.ProbeOutages(h.t.Context(), false))
	h.Must(h.Runs.DriveDue(h.t.Context(), ""))
	h.Must(h.Runs.Patrol(h.t.Context()))
}

// In runs fn in a run's transaction. Fn must not end the test.
func (h *Home) In(run string, fn func(*ledger.Tx, *tree.Run)) {
	h.t.Helper()
	h.Must(h.Ledger.UpdateRun(h.t.Context(), run, func(tx *ledger.Tx, r *tree.Run) error {
		fn(tx, r)
		return nil
	}))
}

// Until waits for something to hold of a run.
func (h *Home) Until(run, what string, holds func(*tree.Tree, *tree.Run) bool) {
	h.t.Helper()
	grown, stop := h.Ledger.Watch(entry.TreeOf(run))
	defer stop()
	giveUp := time.After(time.Minute)
	for {
		var held bool
		h.In(run, func(tx *ledger.Tx, r *tree.Run) { held = holds(tx.Tree, r) })
		if held {
			return
		}
		select {
		case <-grown:
		case <-giveUp:
			h.In(run, func(tx *ledger.Tx, _ *tree.Run) {
				for _, e := range tree.InOrder(tx.Tree.Effects) {
					h.t.Logf("%s of %s is %s: %s", e.ID, e.Op, e.State, decision.Explain(e.Reasons()))
				}
			})
			h.t.Fatalf("%s never came to this: %s", run, what)
		}
	}
}

// Asked waits until a run's tree has an open request, and gives the first one's id.
func (h *Home) Asked(run string) string {
	h.t.Helper()
	var id string
	h.Until(run, "a request is open", func(t *tree.Tree, _ *tree.Run) bool {
		if len(t.Open) == 0 {
			return false
		}
		id = tree.InOrder(t.Open)[0].ID
		return true
	})
	return id
}

// Answer has a person answer the run's open request: with approve or deny, or else with these words.
func (h *Home) Answer(by people.Person, run, words string) (gate.Reply, error) {
	h.t.Helper()
	answer := request.Answer{Verdict: entry.Reply, Value: words}
	switch words {
	case "approve":
		answer = request.Answer{Verdict: entry.Approve}
	case "deny":
		answer = request.Answer{Verdict: entry.Deny}
	}
	reply, err := h.Requests.Answer(h.t.Context(), by, h.Asked(run), answer)
	return reply.Reply, err
}

// above is [gate.Above], as the server has it.
type above struct{ home *Home }

func (a above) Wake(id string) { a.home.Runs.Wake(id) }

func (a above) Spawn(tx *ledger.Tx, r *tree.Run, subject entry.Subject, issued *entry.Issued) (*tree.Run, error) {
	return a.home.Runs.Spawn(tx, r, subject, issued)
}

func (a above) Settled(tx *ledger.Tx) { a.home.Receipts.Review(tx) }

func (a above) Ending(tx *ledger.Tx, r *tree.Run, state tree.RunState, by string) func() {
	return a.home.Receipts.Ending(tx, r, state, by)
}

// noTokens is [receipt.Tokens] where no provider issues any.
type noTokens struct{}

func (noTokens) List(store.Querier, string) ([]receipt.Token, error) { return nil, nil }
func (noTokens) Recall(context.Context, string, receipt.Token) error { return nil }
func (noTokens) Forget(*store.Tx, string, string)                    {}
