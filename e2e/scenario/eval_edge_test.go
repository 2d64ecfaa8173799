package scenario

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestEvalReportsTheCompensationOfALaterAttempt(t *testing.T) {
	h := newHouse(t, "")
	h.bank.on(func(context.Context, string) *mcp.CallToolResult {
		h.bank.on(nil)
		return &mcp.CallToolResult{IsError: true}
	})
	const undo = `undo: {input: {n: {type: number}}, compute: {n: "${{ input.n }}"}}`
	run := h.run("permits: [{op: 'bank.*'}]\nacts: {" + undo + `}
steps:
  a: {call: {op: bank.book}, attempts: 2, compensate: {act: undo, with: {n: 2}}}
  b: {needs: a, call: {op: bank.echo, args: {fail: true}}}`).get("run")
	h.pass(time.Minute)
	h.want(h.ended(run), "state", "failed")
	h.label(run, "a.(compensate 2)", "right")
	h.want(h.eval(strings.Replace(undo, "input.n", "input.n + 1", 1)), "worse", "1")
}

func TestEvalRefusesAMisspeltMeter(t *testing.T) {
	h := newHouse(t, "  llm: {model: {api: openai, url: $BANK/v1, name: local, price: {input: 1, output: 1, unit: USD}}}\n")
	h.label(h.paying("[10]"), "all[0]", "right")
	order := h.evalOrder(payAct)
	order["budget"] = object{"token": "10"}
	h.want(h.api("POST /evals", order), "status", "400", "error", "~tokens")
	order["budget"] = object{"tokens": "10", "USD": "1"}
	h.want(h.evaluated(order), "same", "1")
}
