//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// An agent's run has so many callers at once, each with so many payments. Together they ask for more than its budget.
const callers, callsEach = 3, 4

var payments = []string{"wire", "charge", "post"}

// agent opens a run and makes its payments over MCP. Some runs lose their grant, or a permit, along the way.
func (t *torture) agent(ctx context.Context, d dice, ref string) string {
	by := operator
	if d.percent(25) {
		by = clerk
	}
	opened := t.issue(ctx, by, ref, "agent.yaml", object{})
	run, token := opened.Get("run").Str, opened.Get("token").Str
	if run == "" {
		return ""
	}
	t.counts.add(agentRuns)
	// An empty permit stands for the whole grant.
	permit := oneOf(d, "", oneOf(d, payments...))
	revokeAt := -1
	if d.percent(35) {
		revokeAt = d.IntN(callsEach - 1)
	}
	var accessEnded atomic.Bool
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for i := range callsEach {
				if caller == 0 && i == revokeAt {
					accessEnded.Store(t.revoke(ctx, run, permit))
				}
				ref := fmt.Sprintf("%s-%d.%d", ref, caller, i)
				d := roll(t.seed, ref)
				op := oneOf(d, payments...)
				if accessEnded.Load() && (permit == "" || permit == op) {
					t.counts.add(callsAfterRevocation)
				}
				t.pay(ctx, d, run, token, op, ref)
			}
		})
	}
	all.Wait()
	return run
}

// pay makes one call, as a careless client would: again whenever it has no answer, and sometimes twice at once.
// Half of the calls have no key, so that only their being identical keeps them from being made twice.
func (t *torture) pay(ctx context.Context, d dice, run, token, op, ref string) {
	amount := 1 + d.IntN(24)
	if d.percent(12) {
		amount += large
	}
	params := object{"name": strings.Replace(opOf(op), ".", "_", 1), "arguments": object{"ref": ref, "amount": amount}}
	if d.percent(50) {
		params["_meta"] = object{"behest/key": ref}
	}
	request := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
	asked := time.Now()
	// A deaf caller drops its first answer. Sole means that no other request for this payment can have been made.
	call := func(deaf, sole bool) {
		for ; ctx.Err() == nil; pause(ctx, 20*time.Millisecond) {
			r := t.try(ctx, token, "POST /mcp", request)
			status := r.Get("result._meta.behest/status")
			told := ack{
				What:     called,
				Run:      run,
				Ref:      ref,
				Op:       opOf(op),
				Asked:    asked,
				State:    status.Get("state").Str,
				Effect:   status.Get("effect").Str,
				Request:  status.Get("request").Str,
				Receipt:  r.Get("result.structuredContent.receipt").Int(),
				Withheld: status.Get("withheld").Bool(),
			}
			switch {
			case r.status != http.StatusOK:
			case !status.Exists():
				t.findings.add(strange, "%s was answered with no status: %s", ref, r.Raw)
				return
			case told.Effect == "" && told.State == "denied" && sole:
				told.What = unrecorded
				t.acks.add(told)
				return
			case told.Effect == "" && status.Get(`reasons.#(code=="ended")`).Exists():
				return // A run that has ended stores no refusal, and says nothing of an earlier request for this payment.
			case told.Effect == "":
			case deaf:
				deaf = false
				t.counts.add(droppedAnswers)
			default:
				if why := status.Get(`reasons.#(code=="over_budget")`); strings.Contains(why.Raw, "the role") {
					t.counts.add(overRoleBudget)
				} else if why.Exists() {
					t.counts.add(overBudget)
				}
				t.acks.add(told)
				return
			}
			sole = false
		}
	}
	var twin sync.WaitGroup
	doubled := d.percent(8)
	if doubled {
		twin.Go(func() { call(false, false) })
	}
	call(d.percent(6), !doubled)
	twin.Wait()
}
