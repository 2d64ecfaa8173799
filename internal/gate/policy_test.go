package gate_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/gate/gatetest"
	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/record/tree"
)

// operatorFile has a write that costs euros and has these further traits, a write that is free, and a read.
func operatorFile(payTraits, more string) string {
	if payTraits != "" {
		payTraits = ", " + payTraits
	}
	return `
connectors:
  bank:
    mcp: {command: bank}
    operations:
      pay: {cost: {amount: "${{ args.amount }}", unit: EUR}` + payTraits + `}
      look: {effect: read}
roles:
  clerk: {permits: [{op: "bank.*"}], budget: {EUR: {max: 1000, per: 24h}}}
` + more
}

const (
	mayPay    = "budget: {EUR: 5000}\npermits: [{op: bank.pay}, {op: bank.note}, {op: bank.look}]\n"
	mustAsk   = "budget: {EUR: 5000}\npermits: [{op: bank.pay, ask: true}]\n"
	keyed     = "on_doubt: {keyed: {arg: token}}"
	pay100    = `{"amount": 100}`
	noPayment = `policy: [{name: frozen, deny: 'op == "bank.pay"'}]`
)

// roleSpent gives the euros that count against the clerk's role.
func roleSpent(h *gatetest.Home) string {
	spent, err := limit.Spent(h.Store, gatetest.Clerk.Role, "EUR", time.Time{})
	h.Must(err)
	return spent.String()
}

func wantSendsAndSpent(t *testing.T, h *gatetest.Home, sends int, spent string) {
	t.Helper()
	if seen := h.Bank.Seen(); len(seen) != sends {
		t.Errorf("the bank saw %v, want %d calls", seen, sends)
	}
	if got := roleSpent(h); got != spent {
		t.Errorf("the role has spent %s, want %s", got, spent)
	}
}

func wantState(t *testing.T, reply gate.Reply, state string) {
	t.Helper()
	if string(reply.State) != state {
		t.Errorf("the call is %s (%s), want %s", reply.State, decision.Explain(reply.Reasons), state)
	}
}

// look says where a call stands, once it is not in flight.
func look(t *testing.T, h *gatetest.Home, run, effect string) gate.Reply {
	t.Helper()
	reply, err := h.Gate.Await(t.Context(), run, effect, new(time.Duration))
	h.Must(err)
	return reply
}

type script = []gatetest.Behaviour

func TestWhatIsSentAndWhatIsCharged(t *testing.T) {
	const (
		fail     = gatetest.Fail
		lose     = gatetest.Lose
		throttle = gatetest.Throttle
		unsent   = gatetest.Unsent
	)
	for _, row := range []struct {
		name, traits, policy, task string
		op, args                   string
		bank                       script
		state                      string
		sends                      int
		spent                      string
	}{
		{name: "a permitted call is sent once and charged", state: "done", sends: 1, spent: "100"},
		{name: "a call outside the grant waits for a person", task: "permits: [{op: bank.look}]", state: "waiting", spent: "0"},
		{name: "a permit that asks waits for a person", task: mustAsk, state: "waiting", spent: "0"},
		{name: "policy denies what the grant permits", policy: noPayment, state: "denied", spent: "0"},
		{name: "a role's budget denies what the grant permits", args: `{"amount": 1001}`, state: "denied", spent: "0"},
		{name: "an unknown operation is invalid", op: "bank.rob", state: "invalid", spent: "0"},
		{name: "arguments of the wrong type are invalid", args: `{"amount": "100"}`, state: "invalid", spent: "0"},
		{name: "arguments that are no object are invalid", args: `[100]`, state: "invalid", spent: "0"},
		{name: "a caller may not set the key", traits: keyed, args: `{"amount": 100, "token": "x"}`, state: "invalid", spent: "0"},

		{name: "proof that it was not sent returns the charge", bank: script{unsent}, state: "failed", spent: "0"},
		{name: "an error keeps the charge", bank: script{fail}, state: "failed", sends: 1, spent: "100"},
		{name: "an atomic operation's error returns it", traits: "atomic: true", bank: script{fail}, state: "failed", sends: 1, spent: "0"},
		{name: "a 429 proves nothing of a write that costs", bank: script{throttle}, state: "in_doubt", sends: 1, spent: "100"},
		{name: "a 429 defers an atomic write", traits: "atomic: true", bank: script{throttle}, state: "waiting", sends: 1, spent: "0"},
		{name: "a 429 defers a write that is free", op: "bank.note", bank: script{throttle}, state: "waiting", sends: 1, spent: "0"},

		{name: "a lost write is not sent again", bank: script{lose}, state: "in_doubt", sends: 1, spent: "100"},
		{name: "a lost read is", op: "bank.look", bank: script{lose}, state: "done", sends: 2, spent: "0"},
		{name: "a lost write with a key is, and is charged once", traits: keyed, bank: script{lose}, state: "done", sends: 2, spent: "100"},
		{
			name:   "a lost write that a read finds is done",
			traits: "on_doubt: {verify: {op: look, args: {}, test: result.found, settle: 1s}}",
			bank:   script{lose}, state: "done", sends: 2, spent: "100",
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile(row.traits, row.policy))
			h.Bank.Will(row.bank...)
			run := h.Open(cmp.Or(row.task, mayPay))
			wantState(t, h.Call(run, cmp.Or(row.op, "bank.pay"), cmp.Or(row.args, pay100)), row.state)
			wantSendsAndSpent(t, h, row.sends, row.spent)
		})
	}
}

func TestWhatAPersonsAnswerDoes(t *testing.T) {
	owner, clerk := gatetest.Owner, gatetest.Clerk
	for _, row := range []struct {
		name, task string
		lost       bool
		amount     string
		// meanwhile is added to the operator's file before the answer.
		meanwhile string
		by        people.Person
		says      string
		refused   bool
		state     string
		sends     int
		spent     string
	}{
		{name: "a yes sends a held call", task: mustAsk, by: clerk, says: "approve", state: "done", sends: 1, spent: "100"},
		{name: "a no denies it", task: mustAsk, by: clerk, says: "deny", state: "denied", spent: "0"},
		{name: "a yes does not pass a new rule", task: mustAsk, meanwhile: noPayment, by: owner, says: "approve", state: "denied", spent: "0"},

		{name: "happened keeps the charge", lost: true, by: clerk, says: "happened", state: "done", sends: 1, spent: "100"},
		{name: "a clerk's not-happened leaves it on the role", lost: true, by: clerk, says: "not-happened", state: "failed", sends: 1, spent: "100"},
		{name: "an owner's not-happened returns it", lost: true, by: owner, says: "not-happened", state: "failed", sends: 1, spent: "0"},
		{name: "unknown keeps it", lost: true, by: owner, says: "unknown", state: "in_doubt", sends: 1, spent: "100"},
		{name: "a retry is charged again", lost: true, by: clerk, says: "retry", state: "done", sends: 2, spent: "200"},
		{name: "a retry cannot pass the role", lost: true, amount: "900", by: owner, says: "retry", refused: true, state: "in_doubt", sends: 1, spent: "900"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile("", ""))
			if row.lost {
				h.Bank.Will(gatetest.Lose)
			}
			run := h.Open(cmp.Or(row.task, mayPay))
			first := h.Call(run, "bank.pay", `{"amount": `+cmp.Or(row.amount, "100")+`}`)
			h.Configure(operatorFile("", row.meanwhile))
			_, err := h.Answer(row.by, run, row.says)
			if refused := err != nil; refused != row.refused {
				t.Errorf("the answer's error is %v", err)
			}
			wantState(t, look(t, h, run, first.Effect), row.state)
			wantSendsAndSpent(t, h, row.sends, row.spent)
		})
	}
}

func TestWhichCallsJoinAnEarlierOne(t *testing.T) {
	type call struct{ op, args, key string }
	pay, note := call{op: "bank.pay", args: pay100}, call{op: "bank.note", args: pay100}
	named := call{op: "bank.note", args: pay100, key: "k"}
	for _, row := range []struct {
		name        string
		first, then call
		undelivered bool
		after       time.Duration
		state       string
		sends       int
	}{
		{name: "the same payment, soon after", first: pay, then: pay, state: "done", sends: 1},
		{name: "not once its window has passed", first: pay, then: pay, after: 3 * time.Minute, state: "done", sends: 2},
		{name: "not another amount", first: pay, then: call{op: "bank.pay", args: `{"amount": 101}`}, state: "done", sends: 2},
		{name: "not a free write whose answer was had", first: note, then: note, state: "done", sends: 2},
		{name: "one whose answer was not", first: note, then: note, undelivered: true, state: "done", sends: 1},
		{name: "the same key", first: named, then: named, after: 3 * time.Minute, state: "done", sends: 1},
		{name: "a key names only one call", first: named, then: call{"bank.note", `{"amount": 1}`, "k"}, state: "invalid", sends: 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile("", ""))
			run := h.Open(mayPay)
			makeCall := func(c call) gate.Reply {
				return h.Gate.Call(t.Context(), gate.Call{Run: run, Op: c.op, Args: []byte(c.args), Key: c.key})
			}
			first := makeCall(row.first)
			if !row.undelivered {
				h.Gate.Delivered(first)
				h.Until(run, "its delivery is recorded", func(t *tree.Tree, _ *tree.Run) bool { return !t.Effects[first.Effect].Undelivered })
			}
			h.Pass(row.after)
			wantState(t, makeCall(row.then), row.state)
			if seen := h.Bank.Seen(); len(seen) != row.sends {
				t.Errorf("the bank saw %v, want %d calls", seen, row.sends)
			}
		})
	}
}

func TestADeferredCallIsDecidedWhenItsUpstreamIsBack(t *testing.T) {
	for _, row := range []struct {
		name      string
		meanwhile func(*gatetest.Home)
		state     string
		sends     int
		spent     string
	}{
		{"it is sent", func(*gatetest.Home) {}, "done", 1, "100"},
		{"under the rules of then", func(h *gatetest.Home) { h.Configure(operatorFile("", noPayment)) }, "denied", 0, "0"},
		{"if its operation is still there", func(h *gatetest.Home) { h.Bank.Offer(gatetest.Tool("look", "number")) }, "failed", 0, "0"},
		{"and its arguments still fit", func(h *gatetest.Home) { h.Bank.Offer(gatetest.Tool("pay", "string")) }, "invalid", 0, "0"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile("", ""))
			run := h.Open(mayPay)
			h.Bank.SetDown(true)
			deferred := h.Call(run, "bank.pay", pay100)
			wantState(t, deferred, "waiting")
			wantSendsAndSpent(t, h, 0, "0")
			row.meanwhile(h)
			h.Bank.SetDown(false)
			h.Pass(time.Minute)
			h.Until(run, "the call has settled", func(t *tree.Tree, _ *tree.Run) bool { return !t.Effects[deferred.Effect].Pending() })
			wantState(t, look(t, h, run, deferred.Effect), row.state)
			wantSendsAndSpent(t, h, row.sends, row.spent)
		})
	}
}

func TestASuccessAfterNotHappenedIsChargedAgainAndTold(t *testing.T) {
	h := gatetest.New(t, operatorFile("timeout: 1s", ""))
	h.Bank.Will(gatetest.Hang)
	run := h.Open(mayPay)
	wantState(t, h.Call(run, "bank.pay", pay100), "in_doubt")
	_, err := h.Answer(gatetest.Owner, run, "not-happened")
	h.Must(err)
	wantSendsAndSpent(t, h, 1, "0")
	h.Bank.Release()
	h.Until(run, "the owners have a notice", func(t *tree.Tree, _ *tree.Run) bool { return len(t.Notices) == 1 })
	wantSendsAndSpent(t, h, 1, "100")
}

func TestAPausedGateRecordsAndSendsNothing(t *testing.T) {
	h := gatetest.New(t, operatorFile("", ""))
	run := h.Open(mayPay)
	h.Gate.Pause(true)
	wantState(t, h.Call(run, "bank.pay", pay100), "denied")
	h.In(run, func(tx *ledger.Tx, _ *tree.Run) {
		if len(tx.Tree.Effects) > 0 {
			t.Error("the call was recorded")
		}
	})
	h.Gate.Pause(false)
	wantState(t, h.Call(run, "bank.look", "{}"), "done")
	if seen := h.Bank.Seen(); !slices.Equal(seen, []string{"look"}) {
		t.Errorf("the bank saw %v", seen)
	}
}

// Each row has the operator remove the connector while a payment is under way, and then lets that payment end.
func TestACallOutlastsItsConnector(t *testing.T) {
	withoutBank := strings.ReplaceAll(operatorFile("", ""), "bank", "shop")
	for _, row := range []struct {
		name  string
		bank  gatetest.Behaviour
		state string
		sends int
		spent string
	}{
		{"a success is recorded", gatetest.Hang, "done", 1, "100"},
		{"one whose login has ended is not held for a login that cannot come", gatetest.LogOut, "invalid", 0, "0"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile("", ""))
			h.Bank.Will(row.bank)
			run := h.Open(mayPay)
			replied := make(chan gate.Reply, 1)
			go func() { replied <- h.Call(run, "bank.pay", pay100) }()
			<-h.Bank.Hanging
			h.Configure(withoutBank)
			h.Bank.Release()
			wantState(t, <-replied, row.state)
			wantSendsAndSpent(t, h, row.sends, row.spent)
			h.In(run, func(tx *ledger.Tx, _ *tree.Run) {
				if len(tx.Tree.Open) > 0 || len(tx.Tree.Unsettled) > 0 {
					t.Errorf("%d requests are open, and %d calls unsettled", len(tx.Tree.Open), len(tx.Tree.Unsettled))
				}
			})
		})
	}
}
