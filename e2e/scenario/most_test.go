package scenario

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store/storetest"
)

const failsToWrite = `call: {op: bank.unbook, args: {fail: true}}`

// most gives each of a task's ceilings by its operation or meter.
func (h *house) most(order object) doc {
	h.Helper()
	all := h.must("POST /check", order).at("most").v.(object)
	for _, row := range append(all["ops"].([]any), all["meters"].([]any)...) {
		name, isOp := row.(object)["op"].(string)
		if !isOp {
			name = doc{row}.get("meter")
		}
		all[strings.TrimPrefix(name, "bank.")] = row
	}
	return doc{all}
}

// charged adds up, by operation and by meter, all that a tree's calls reserved, but for those known not to have happened.
func (h *house) charged(run string) map[string]value.Decimal {
	all, seen := map[string]value.Decimal{}, map[string]bool{}
	for _, v := range slices.Backward(h.log(run).v.([]any)) {
		if line := (doc{v}); line.get("payload.void") == "true" {
			seen[line.get("effect")] = true
		} else if line.get("kind") == "call.intent" && !seen[line.get("effect")] {
			op := strings.TrimPrefix(line.get("op"), "bank.")
			all[op], seen[line.get("effect")] = all[op].Add(value.Int(1)), true
			for _, charge := range line.at("payload.charges").v.([]any) {
				amount, _ := value.AsDecimal(charge.(object)["amount"])
				all[doc{charge}.get("meter")] = all[doc{charge}.get("meter")].Add(amount)
			}
		}
	}
	return all
}

// withinMost runs a task, and fails if it did more than check said it could.
func (h *house) withinMost(order object) (ceilings doc, did map[string]value.Decimal) {
	h.Helper()
	ceilings, did = h.most(order), h.charged(h.settled(h.must("POST /runs", order).get("run")).get("run"))
	for name, used := range did {
		row, _ := ceilings.v.(object)[name].(object)
		if most, bounded := value.AsDecimal(row["max"]); row == nil || bounded && used.Cmp(most) > 0 {
			h.Fatalf("%s came to %s, and check said %v, for\n%s", name, used, row, order["text"])
		}
	}
	return ceilings, did
}

func TestMostOfAGrant(t *testing.T) {
	h := newHouse(t, "")
	const open = "budget: {EUR: unlimited}\n"
	for task, want := range map[string][]string{
		payTask: {"transfer.bounded", "false", "transfer.effect", "irreversible", "EUR.max", "5000", "EUR.by.0", "the budget of 5000 EUR"},
		open + "permits: [{op: bank.transfer, times: 3, args: {amount: {max: 900.5}}}]":                                  {"transfer.max", "3", "EUR.max", "2701.5", "EUR.by.#", "2"},
		open + "permits: [{op: bank.transfer, times: 3, args: {amount: {max: 9}}}, {op: bank.transfer, times: 1}]":       {"transfer.max", "4", "EUR.bounded", "false"},
		open + "permits: [{op: bank.transfer, times: 2, args: {amount: {any_of: [{in: [1, '70']}, {max: 9}]}}}]":         {"EUR.max", "140"},
		open + "permits: [{op: bank.transfer, args: {amount: {min: 30}}, sum: {of: amount, max: 100}}]":                  {"transfer.max", "3", "EUR.max", "100"},
		open + "permits: [{op: bank.transfer, times: 4, sum: {of: amount, by: iban, max: 100}}]":                         {"EUR.max", "400"},
		open + "permits: [{op: bank.transfer}, {op: bank.transfer, ask: true}]":                                          {"transfer.max", "0", "EUR.max", "0"},
		open + "permits: [{op: bank.transfer, times: 1}, {op: bank.transfer, ask: true, args: {iban: XX1, amount: {}}}]": {"transfer.max", "1"},
		"permits: [{op: bank.transfer}]":                                                                                               {"transfer.max", "0", "transfer.by.0", "~has no EUR"},
		"permits: [{op: 'bank.*book', times: 5}]":                                                                                      {"book.max", "5", "unbook.max", "5", "calls.max", "5"},
		"budget: {irreversible: 2}\npermits: [{op: bank.book}, {op: bank.echo}]":                                                       {"book.max", "2", "echo.bounded", "false"},
		"expires: 60h\nbudget: {EUR: {max: 10, per: 24h}}\npermits: [{op: bank.transfer}]":                                             {"EUR.max", "30"},
		"input: {d: {type: string}}\nexpires: ${{ input.d }}\nbudget: {EUR: {max: 10, per: 24h}}\npermits: [{op: bank.transfer}]":      {"EUR.bounded", "false", "EUR.needs.0", "d"},
		"input: {d: {type: string}}\nbudget: {EUR: {max: 10, per: '${{ input.d }}'}}\npermits: [{op: bank.transfer}]":                  {"EUR.bounded", "false", "unknown_limits.0.meter", "EUR"},
		"input: {n: {type: number}}\n" + open + "permits: [{op: bank.transfer, times: 2, args: {amount: {max: '${{ input.n }}'}}}]":    {"EUR.bounded", "false", "EUR.needs.0", "n"},
		"input: {n: {type: number, default: 7}}\n" + open + "permits: [{op: bank.transfer, sum: {of: amount, max: '${{ input.n }}'}}]": {"EUR.max", "7", "missing_inputs", "[]"},
	} {
		h.want(h.most(h.order(task)), want...)
	}
}

func TestAnAgentReachesTheMostOfAWindowAndNoMore(t *testing.T) {
	const task = "expires: 60h\notherwise: deny\nbudget: {EUR: {max: 10, per: 24h}}\npermits: [{op: bank.transfer}]"
	h := newHouse(t, "")
	a := h.open(task)
	for i := range 20 {
		a.pay(fmt.Sprint("GB", i), 10)
		h.pass(6 * time.Hour)
	}
	h.want(h.most(h.order(task)), "EUR.max", h.charged(a.run)["EUR"].String())
}

func TestMostIsWhatAWorkflowDoesAtItsWorst(t *testing.T) {
	h := newHouse(t, "")
	const pay = `call: {op: bank.transfer, args: {iban: GB1, amount: "${{ item }}"}}`
	files := map[string]string{"pay.yaml": payChild, "twice.yaml": `
purpose: Twice
input: {n: {type: integer, default: 1}}
permits: [{op: bank.book, times: "${{ input.n }}"}]
steps: {a: {repeat: {max: 3}, call: {op: bank.book}}}`}
	for steps, figures := range map[string]string{
		`{a: {each: [1, 2, 4], ` + pay + `}}`:                                                                             "transfer EUR calls",
		`{a: {each: [1, 2], steps: {b: {repeat: {max: 3}, ` + pay + `}}}}`:                                                "transfer EUR",
		`{a: {attempts: {max: 3, backoff: 0s}, ` + failsToWrite + `, on_error: {failure: {act: book, with: {what: x}}}}}`: "unbook book calls",
		`{a: {each: [a, b], act: book, with: {what: "${{ item }}"}, compensate: unbook}, z: {needs: a, ` + fails + `}}`:   "book unbook irreversible",
		`{a: {each: [GB1, DE2], task: pay.yaml, with: {iban: "${{ item }}"}}}`:                                            "transfer EUR",
		`{n: {compute: 3}, a: {task: twice.yaml, with: {n: "${{ steps.n }}"}}}`:                                           "book",
		`{a: {plan: {steps: [{act: book, with: {what: a}}, {act: book, with: {what: b}}], acts: [book], max_steps: 2}}}`:  "book",
	} {
		ceilings, did := h.withinMost(h.with(bookings+"steps: "+steps, files))
		for name := range strings.FieldsSeq(figures) {
			h.want(ceilings, name+".max", did[name].String())
		}
	}
	h.want(h.most(h.order(anyCall+`steps: {l: {compute: [1]}, a: {each: "${{ steps.l }}", `+pay+`}}`)), "transfer.bounded", "false", "EUR.max", "1000", "echo.max", "0")
}

func TestMostCoversWhatAModelReservesAndItsTools(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	greedy := modeltest.Reply{Input: 1, Output: 1}
	for i := range 5 {
		greedy.Calls = append(greedy.Calls, modeltest.Call{Name: "bank_transfer", Arguments: fmt.Sprintf(`{"iban":"GB%d","amount":9}`, i)})
	}
	model.says(text(`{"admit": true, "reason": "yes"}`), greedy, uses("behest_grant", "{}"))
	ceilings, did := h.withinMost(h.order(withModel + `acts:
  payer:
    input: {most: {type: number}}
    admit: {judge: {model: llm, question: "Well?", context: 500, max_tokens: 50}}
    permits: [{op: bank.transfer, times: 3, args: {iban: {}, amount: {max: "${{ input.most }}"}}}]
    model: {connector: llm, prompt: Pay., turns: 3, context: 2000, max_tokens: 100}
steps: {a: {act: payer, with: {most: 9}}}`))
	// Each of the model's four calls may be sent three times, and its input may be written to the cache, at 2.50.
	h.want(ceilings, "transfer.max", did["transfer"].String(), "EUR.max", "27", "calls.max", "15", "tokens.max", "59550", "USD.max", "0.15675")

	// The largest input that is sent whole fills the context, so the reservation comes close to the bound.
	model.says(text("done"))
	fullest := value.Int(0)
	for size := 500; size < 1500; size += 50 {
		ceilings, did = h.withinMost(h.order(withModel + `steps: {a: {model: {connector: llm, prompt: Read., turns: 1, context: 500, max_tokens: 10}, with: {text: ` + strings.Repeat("x", size) + `}}}`))
		if did["tokens"].Cmp(fullest) > 0 {
			fullest = did["tokens"]
		}
	}
	h.want(ceilings, "tokens.max", fmt.Sprint(operation.MaxSends*1510))
	if fullest.Cmp(value.Int(1400)) < 0 {
		t.Errorf("the fullest call reserved only %s tokens", fullest)
	}
}

func TestMostCoversWhatAConnectorAndItsProviderAddToAPrompt(t *testing.T) {
	h, model, _ := providerHouse(t, "api: anthropic, name: test, body: {cache_control: {type: ephemeral, ttl: 1h}}", "")
	model.says(modeltest.Reply{Status: http.StatusBadRequest})
	ceilings, _ := h.withinMost(h.order(withModel +
		"steps: {a: {model: {connector: llm, prompt: Go., turns: 1, context: 1000, max_tokens: 10}, permits: [{op: bank.echo}]}}"))
	// A send has 3,000 bytes, 49 of body and 1,000 tokens about its tools, at the price of a write for an hour.
	h.want(ceilings, "tokens.max", fmt.Sprint(operation.MaxSends*4059), "USD.max", "0.048888")
}

func TestOnlyABudgetBoundsWhatAnAgentsModelCallsCost(t *testing.T) {
	h, _ := billingHouse(t, "api: openai", `{"prompt_tokens":2000000,"completion_tokens":1}`)
	const permit = "permits: [{op: llm.chat, times: 1, args: {max_tokens: {max: 10}, '*': {}}}]\n"
	a := h.open(permit + "budget: {tokens: unlimited}")
	h.want(a.prompt(chatPath, fmt.Sprintf(`{"max_tokens":10,"messages":[{"content":%q}]}`, strings.Repeat("x", 2_000_000))), "status", "200")
	a.wantTokens("2000001")
	h.want(h.most(h.order(permit)), "calls.max", "1", "tokens.bounded", "false")
	h.want(h.most(h.order(permit+"budget: {tokens: 5000}")), "tokens.max", "5000")
}

func TestMostCountsEachSendOfAReadThatCosts(t *testing.T) {
	h := newHouse(t, "")
	h.bank.mux.HandleFunc("POST /quote", func(_ http.ResponseWriter, r *http.Request) {
		h.bank.record(r.Context(), "quote", "")
		panic(http.ErrAbortHandler)
	})
	h.configure("  shop: {http: {url: $BANK}, operations: {quote: {method: POST, path: /quote, effect: read, cost: {amount: 5, unit: EUR}}}}")
	h.restart()
	const task = "budget: {EUR: 100}\npermits: [{op: shop.quote}]\nsteps: {a: {call: {op: shop.quote}}}"
	asking := h.until(h.issue(task), func(d doc) bool { return d.get("requests.#") != "0" })
	h.want(asking, "budget.0.spent", "15")
	h.want(h.most(h.order(task)), "EUR.max", "15", "calls.max", fmt.Sprint(len(h.bank.saw("quote"))))
}

func TestMostCountsTheReadsThatVerify(t *testing.T) {
	h, s := shopHouse(t, strings.Replace(verify, "1h", "1ms", 1))
	s.ignores = 100
	if _, did := h.withinMost(h.order(orderTask)); did["shop.find"].Cmp(value.Int(3)) < 0 {
		t.Errorf("only %s reads were made", did["shop.find"])
	}
}

func TestMostNeverUnderstatesARandomWorkflow(t *testing.T) {
	storetest.Once(t)
	h, random := newHouse(t, ""), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var step func(depth int, amount string) string
	step = func(depth int, amount string) string {
		around := pick("", "", "each: [3, 8], ", `each: "${{ steps.list }}", `, "repeat: {max: 2}, ")
		if strings.HasPrefix(around, "each") {
			amount = `"${{ item }}"`
		}
		around += pick("", "on_error: {failure: skip, denial: skip}, ", "on_error: {denial: {act: book, with: {what: instead}}}, ") + pick("", "compensate: {act: unbook, with: {what: it}}, ")
		if depth > 0 && random.IntN(2) == 0 {
			return fmt.Sprintf("{%ssteps: {a%d: %s, b%[2]d: %[4]s}}", around, depth, step(depth-1, amount), step(depth-1, amount))
		}
		pay := "call: {op: bank.transfer, args: {iban: GB1, amount: " + amount + "}}"
		return "{" + around + pick(pay, pay, "act: book, with: {what: it}", "attempts: {max: 2, backoff: 0s}, "+pick(fails, failsToWrite)) + "}"
	}
	for range 60 {
		grant := fmt.Sprintf("otherwise: deny\nbudget: {EUR: %s, %s}\npermits: [{op: bank.transfer, %s}, {op: 'bank.*', %s}]",
			pick("20", "unlimited", "{max: 15, per: 1h}"), pick("calls: 12", "irreversible: 5", "calls: unlimited"),
			pick("times: 2", "args: {iban: {}, amount: {min: 4, max: 8}}", "sum: {of: amount, max: 11}"), pick("times: 4", "effect: read", "times: 50"))
		h.withinMost(h.order(grant + strings.TrimPrefix(bookings, anyCall) + fmt.Sprintf("steps: {list: {compute: [5, 1, 7]}, x: %s, y: %s}", step(2, "4"), step(1, "6"))))
	}
}
